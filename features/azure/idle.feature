@AZ-7
Feature: Idle connections vanish

  The balancer forgets a flow that has been idle for four minutes, which here last six seconds.
  Source: https://github.com/apache/airflow/issues/10860

  Background:
    Given the "azure/idle" topology
    And the "api" frontend has the annotations:
      | service.beta.kubernetes.io/azure-load-balancer-disable-tcp-reset | true |

  @outage
  Scenario: Without a reset the client keeps a dead socket
    Given the load balancer has 1 healthy backend
    And an outside client keeps a connection to "https://api:6443/readyz" open
    When the open connection hears nothing for 9s
    Then a request on the open connection fails with a timeout
    When an outside client requests "https://api:6443/readyz"
    Then the response status is 200

  @cure
  Scenario: TCP keepalives count as activity
    Given the load balancer has 1 healthy backend
    And an outside client keeps a connection to "https://api:6443/readyz" open with TCP keepalives every 1s
    When the open connection hears nothing for 9s
    Then a request on the open connection succeeds

  @cure
  Scenario: A longer idle timeout outlasts the silence
    Given the "api" frontend has the annotations:
      | service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout | 30 |
    And the load balancer has 1 healthy backend
    And an outside client keeps a connection to "https://api:6443/readyz" open
    When the open connection hears nothing for 9s
    Then a request on the open connection succeeds

  Scenario: With the reset on, the client is told
    Given the "api" frontend has the annotations:
      | service.beta.kubernetes.io/azure-load-balancer-disable-tcp-reset | false |
    And the load balancer has 1 healthy backend
    And every wait gives up after 40s
    When an outside client keeps a connection to "https://api:6443/readyz" open
    Then the open connection is ended by the other side
