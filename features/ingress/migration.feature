Feature: Moving from ingress-nginx to Traefik under traffic

  Traefik starts beside nginx, the name moves to its balancer, and nginx goes. The Ingress objects keep the class nginx,
  which Traefik leaves alone unless its provider for ingress-nginx is on.

  Background:
    Given this topology:
      """
      provider: hetzner
      cloud: {speed: 20}
      ingress: {kind: nginx, name: nginx, class: nginx}
      otherIngresses:
        - {kind: traefik, name: traefik, class: traefik}
      """

  @outage
  Scenario: Traefik does not take over the Ingresses of another controller
    Given the echo application is served as "shop"
    And an outside client starts steady traffic to "http://shop/"
    When in public DNS the name "shop" leads to the load balancer "traefik"
    Then some steady requests fail with "status 404"
    And the IngressClass "nginx" has "k8s.io/ingress-nginx" at ".spec.controller"
    When an outside client requests "http://shop/"
    Then the response status is 404
    And the request went through the "traefik" load balancer

  @cure
  Scenario: With its provider for ingress-nginx no request is lost
    Given the topology has the settings:
      | otherIngresses[0].traefikArgs[0] | --providers.kubernetesIngressNGINX.watchNamespace=${lab.namespace} |
    And the echo application is served as "shop"
    And an outside client starts steady traffic to "http://shop/"
    When in public DNS the name "shop" leads to the load balancer "traefik"
    And an outside client requests "http://shop/"
    Then the request went through the "traefik" load balancer
    When I delete the Deployment "nginx"
    Then no steady request has failed
