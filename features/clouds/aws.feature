Feature: PROXY on AWS's Network Load Balancer

  Background:
    Given the "clouds/proxy-protocol" topology
    And the topology has the settings:
      | provider | aws |
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/aws-load-balancer-type            | external        |
      | service.beta.kubernetes.io/aws-load-balancer-scheme          | internet-facing |
      | service.beta.kubernetes.io/aws-load-balancer-nlb-target-type | instance        |
      | service.beta.kubernetes.io/aws-load-balancer-proxy-protocol  | *               |

  Rule: Only one of the two controllers reads the annotation

    Source: https://github.com/kubernetes-sigs/aws-load-balancer-controller/issues/3619

    @N-3 @outage
    Scenario: With the type nlb the built-in controller sends no header
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/aws-load-balancer-type | nlb |
      And the echo application is served as "shop"
      When an outside client requests "http://shop/"
      Then the request fails with a closed connection
      And the ingress logs 'broken header: "GET /'
      And the load balancer sends no PROXY header on its connections
      And lblab check reports the warning "proxy-not-sent"
      And lblab explain reports the warning "proxy-not-sent"

    @N-3 @cure
    Scenario: With the type external the AWS Load Balancer Controller sends it
      Given the echo application is served as "shop"
      When an outside client requests "http://shop/"
      Then the client is seen with its own address
      And the load balancer sends PROXY v2 on its connections
      And lblab check reports no error
      And lblab explain does not report "proxy-not-sent"

  Rule: Probes of the nodes carry the header too

    @outage
    Scenario: Under traffic policy Local the probe goes to kube-proxy, which answers 400
      Given the topology has the settings:
        | ingress.service.externalTrafficPolicy | Local |
      Then the load balancer finds every backend down with "status 400"
      And the load balancer sends PROXY v2 on its probes
      And lblab check reports the error "probe-gets-proxy"
      And lblab explain reports the error "probe-gets-proxy"

    @cure
    Scenario: Under traffic policy Cluster it goes to the ingress
      Then the load balancer has 2 healthy backends
      And the load balancer sends PROXY v2 on its probes
      And lblab check reports no error
      And lblab explain reports no error

  Rule: So do probes of the pods

    Source: https://github.com/kubernetes/ingress-nginx/issues/10982

    Background:
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/aws-load-balancer-nlb-target-type      | ip       |
        | service.beta.kubernetes.io/aws-load-balancer-healthcheck-protocol | http     |
        | service.beta.kubernetes.io/aws-load-balancer-healthcheck-path     | /healthz |

    @N-4 @outage
    Scenario: The ingress's health port cannot read it
      An NLB whose targets all fail sends traffic to all of them. It then no longer takes a dead one out.

      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/aws-load-balancer-healthcheck-port | 10254 |
      And the echo application is served as "shop"
      Then the load balancer finds every backend down with "status 400"
      And the load balancer sends PROXY v2 on its probes
      When an outside client requests "http://shop/"
      Then the client is seen with its own address
      And lblab check reports the warning "probe-gets-proxy"
      And lblab explain reports the warning "probe-gets-proxy"

    @N-4 @cure
    Scenario: Its port 80 can
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/aws-load-balancer-healthcheck-port | 80 |
      And the echo application is served as "shop"
      Then the load balancer has 1 healthy backend
      When an outside client requests "http://shop/"
      Then the client is seen with its own address
      And lblab check reports no error
      And lblab explain does not report "probe-gets-proxy"
