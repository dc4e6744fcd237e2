Feature: An upgrade and a drain, with and without a grace period

  Under traffic policy Local the balancer sends to a node until three probes have failed. A pod that stops at once
  leaves those requests with nothing to take them.

  Background:
    Given the "own/edge" topology
    # A new pod that was ready at once could save a request that met no pod, or answer 404 until it has its routes.
    And the topology has the settings:
      | charts[0].values.warmUpSeconds | 9 |

  Rule: An upgrade

    @outage
    Scenario: An upgrade loses requests
      Given the echo application is served as "shop"
      And an outside client starts steady traffic to "http://shop/"
      When I upgrade the release "edge" with the values:
        """
        logLevel: INFO
        """
      Then some steady requests fail with /closed|timeout/
      And a steady request failed while the load balancer held every backend healthy

    @cure
    Scenario: With a grace period an upgrade loses none
      Given the topology has the settings:
        | charts[0].values.graceSeconds | 8 |
      And the echo application is served as "shop"
      And an outside client starts steady traffic to "http://shop/"
      When I upgrade the release "edge" with the values:
        """
        logLevel: INFO
        """
      Then no steady request has failed
      And the Deployment "edge" in the namespace "edge" has "2" at ".metadata.generation"

  Rule: A drain

    @outage
    Scenario: A drain loses requests
      Given the echo application is served as "shop"
      And an outside client starts steady traffic to "http://shop/"
      When the node "worker" is drained
      Then some steady requests fail with /closed|timeout/
      And a steady request failed while the load balancer held every backend healthy
      And the load balancer finds the backend "worker" down with "503"
      And the step 'no steady request has failed' fails with "to worker, which it found down only"
      And the step 'no steady request has failed' fails with "it has no preStop sleep"

    @cure
    Scenario: With a grace period a drain loses none
      Given the topology has the settings:
        | charts[0].values.graceSeconds | 8 |
      And the echo application is served as "shop"
      And an outside client starts steady traffic to "http://shop/"
      When the node "worker" is drained
      Then the load balancer finds the backend "worker" down with "503"
      And no steady request has failed
