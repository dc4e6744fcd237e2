Feature: Failures that would show a Secret

  Scenario: A key that cert-manager made
    Given the "hetzner/plain" topology
    And a self-signed issuer "self"
    And I request a certificate for "hidden" from the "self" issuer
    And the certificate for "hidden" is issued
    And every wait gives up after 1s
    Then the Secret "hidden-tls" has "other" at ".data['tls.key']"

  Scenario: A password in a doc string and in a log
    Given the "hetzner/plain" topology
    And I apply:
      """
      {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}
      ---
      apiVersion: v1
      kind: Pod
      metadata: {name: talker}
      spec:
        terminationGracePeriodSeconds: 0
        containers:
          - name: main
            image: ${lab.image.nginx}
            envFrom: [{secretRef: {name: login}}]
            env: [{name: PLAIN, value: plain-variable}]
            command: [sh, -c, 'echo "the password is $password, $PLAIN $1"; sleep 600', sh, --token=plain-argument]
      """
    And the Secret "login" has "Y29ycmVjdC1ob3JzZQ==" at ".data.password"
    Then the Pod "talker" does not log "the password"
    When I patch the Secret "login" with:
      """
      stringData: {password: battery-staple}
      """
