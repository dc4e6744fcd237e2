Feature: The table holds any assertion to its `within`, and any negative to its `for`

  Background:
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And the load balancer finds every backend up within 1 minute

  Scenario: A deadline is the step's whole wait
    When an outside client requests "http://shop/"
    Then the response status is 200 within 1 minute
    And the step 'the response status is 404 within 1s' fails with "last seen: status 200"
    And the step 'the load balancer finds the backend "a" down within 1s' fails with "a is up"

  Scenario: An answer that comes after the deadline does not count
    When the load balancer delays connections by 1s
    And an outside client requests "http://shop/"
    Then the response status is 200
    But the step 'the response status is 200 within 500ms' fails with "only after"

  Scenario: A sample that was slow is not over within a moment
    When the load balancer delays connections by 1s
    And an outside client sends 3 requests to "http://shop/"
    Then all of the requests succeed within 1 minute
    But the step 'all of the requests succeed within 500ms' fails with "only after"

  Scenario: A negative is watched until its deadline
    Given the topology has the settings:
      | cloud.speed                 | 8    |
      | cloud.assume.tcpIdleTimeout | true |
    And an outside client keeps a connection to "http://shop/" open
    Then the load balancer has not ended a connection as idle for 1s
    But the step 'the load balancer has not ended a connection as idle within 1 minute' fails with "idle"

  Scenario: A negative is watched for its duration
    Given the topology has the settings:
      | cloud.speed                 | 8    |
      | cloud.assume.tcpIdleTimeout | true |
    And an outside client keeps a connection to "http://shop/" open
    Then the step 'the load balancer has not ended a connection as idle for 1 minute' fails with "idle"

  Scenario: A backend that is down is not up
    When the load balancer fails its probes of "a"
    Then the load balancer finds the backend "a" down
    And the step 'the load balancer finds the backend "a" up within 1s' fails with "made to fail"
    And the step 'the load balancer finds the backend "typo" down within 1s' fails with "a is down"

  Scenario: A negative does not wait for its duration to begin
    When an outside client requests "http://shop/"
    Then the step 'the request does not succeed for 1s' fails with "status 200"
    And the step 'the request does not succeed within 1 minute' fails with "status 200"
    And the step 'the response status is not 200 for 1s' fails with "status 200"

  Scenario: Recovery does not erase the outage from shares and gaps
    Given an outside client starts steady traffic to "http://shop/"
    When the load balancer resets connections
    Then the steady traffic does not recover for 1ms
    When the load balancer is healed
    Then the steady traffic recovers
    And no steady request has failed
    But the step 'the steady traffic has no gap longer than 1s' fails with "a gap of"
    And the step 'at most 1% of the steady requests fail' fails with "closed connection"

  Scenario: Answers that come late leave a gap
    Given an outside client starts steady traffic to "http://shop/"
    When the load balancer delays connections by 2s
    Then no steady request has failed
    But the step 'the steady traffic has no gap longer than 1s' fails with "in which no answer came"
