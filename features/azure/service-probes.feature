Feature: The probes that Azure derives from a Service

  Rule: appProtocol turns the probe into a GET of the root path

    Source: https://github.com/Azure/AKS/issues/2903

    Background:
      Given the "azure/ingress" topology
      And the topology has the settings:
        | ingress.service.http.appProtocol  | http  |
        | ingress.service.https.appProtocol | https |

    @AZ-1 @outage
    Scenario: The ingress answers 404 and the address goes silent
      Given the echo application is served as "shop"
      Then the load balancer finds every backend down with "status 404"
      When an outside client requests "http://shop/"
      Then the request fails with a timeout
      When a pod requests "http://shop/"
      Then the response status is 200
      And lblab check reports the error "probe-will-fail"
      And lblab explain reports the error "probe-will-fail"

    @AZ-1 @cure
    Scenario: The request path annotation brings it back
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path | /healthz |
      And the echo application is served as "shop"
      Then the load balancer has 2 healthy backends
      When an outside client requests "http://shop/"
      Then the response status is 200
      And lblab check reports no error
      And lblab explain reports no error

  Rule: Private Link's PROXY setting changes the probes too

    Source: https://github.com/kubernetes/kubernetes/pull/121819

    Background:
      Given the "azure/private-link" topology
      And the ingress Service has the annotations:
        | service.beta.kubernetes.io/port_80_health-probe_port                     | http     |
        | service.beta.kubernetes.io/port_443_health-probe_port                    | http     |
        | service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol     | http     |
        | service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path | /healthz |

    @AZ-3 @outage
    Scenario: An old controller ignores the annotations and sends the header to kube-proxy
      Given the topology has the settings:
        | cloud.controller | v1.24.0 |
      And the echo application is served as "private-endpoint"
      Then the load balancer finds every backend down with "status 400"
      And the load balancer sends PROXY v2 on its probes
      When the machine "consumer" requests "http://private-endpoint/"
      Then the request fails with a closed connection
      And lblab check reports the error "probe-gets-proxy"
      And lblab explain reports the error "probe-gets-proxy"

    @AZ-3 @cure
    Scenario: The current controller sends the probe to a port that reads the header
      Given the echo application is served as "private-endpoint"
      Then the load balancer has 1 healthy backend
      And the load balancer sends PROXY v2 on its probes
      When the machine "consumer" requests "http://private-endpoint/"
      Then the client is seen with its own address
      And lblab check reports no error
      And lblab explain reports no error
      When an outside client requests "http://private-endpoint/"
      Then the request fails with a timeout

    @AZ-3 @cure
    Scenario: An upgrade of the controller moves the probe of the live balancer
      Given the topology has the settings:
        | cloud.controller | v1.24.0 |
      And the echo application is served as "private-endpoint"
      And the load balancer finds every backend down with "status 400"
      When the topology has the settings:
        | cloud.controller | v1.37.6 |
      Then the load balancer has 1 healthy backend
      When the machine "consumer" requests "http://private-endpoint/"
      Then the client is seen with its own address
      And lblab check reports no error
      And lblab explain reports no error
