@shared-install
Feature: shared-install

  Rule: A scenario inherits no answer

    Background:
      Given this topology:
        """
        provider: hetzner
        machines:
          web:
            runs: nginx
            servers: |
              server { listen 80; return 401; }
        """
      And the topology is deployed
      And every wait gives up after 5s
      And the node "worker" requests "http://web/"
      And the response status is 401

    Scenario: A 401 is the usual answer
      Given the node "worker" notes the usual answer of "http://web/"
      Then the request succeeds

    Scenario: Nothing has made the 401 the usual answer
      # has the note: ran on the install of "A 401 is the usual answer"
      # fails with: last seen: status 401
      Then the request succeeds

    Scenario: The scenario after a failed one installs anew
      Then the response status is 401

    Scenario: The new install is shared too
      # has the note: ran on the install of "The scenario after a failed one installs anew"
      Then the response status is 401

  Rule: A scenario inherits no renewal

    Background:
      Given the "hetzner/plain" topology
      And a self-signed issuer "own"
      And I request a certificate for "shop" from the "own" issuer
      And the certificate for "shop" is issued

    Scenario: A renewal is forced, and no step counts it
      When I force a renewal of the certificate for "shop"
      Then the certificate for "shop" is issued

    Scenario: A change forces no renewal
      When the echo application is served as "blog"
      And every wait gives up after 5s
      # has the note: ran on the install of "A renewal is forced, and no step counts it"
      # fails with: revision 2: nothing under way
      Then the certificate for "shop" is renewed

  Rule: A scenario inherits no change

    Background:
      Given the "hetzner/plain" topology
      And the topology has the settings:
        | ingress.kind | traefik |
      And the echo application is served as "shop"
      And an outside client requests "http://shop/"
      And the response status is 200

    Scenario: A host is served
      When the echo application is served as "blog"
      And an outside client requests "http://blog/"
      Then the response status is 200

    Scenario: An observer that is written after it does not find the host
      When an outside client requests "http://blog/"
      And every wait gives up after 5s
      # fails with: last seen: status 404
      Then the response status is 200

    Scenario: Another change does not find it either
      When the echo application is served as "wiki"
      And an outside client requests "http://blog/"
      And every wait gives up after 5s
      # fails with: last seen: status 404
      Then the response status is 200
