Feature: The API server judges an object as it is written

  Background:
    Given this topology:
      """
      provider: hetzner
      """

  Scenario: A stand-in hides no mistake in a later apply or patch
    Given I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          server: https://acme-v02.api.letsencrypt.org/directory
          privateKeySecretRef: {name: account}
          solvers: [{http01: {ingress: {}}}]
      """
    Then the Issuer "acme" has the condition "Ready"
    And the step 'I apply:' fails with "spec.acme.server: Required value":
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          privateKeySecretRef: {name: account}
          solvers: [{http01: {ingress: {}}}]
      """
    And the step 'I patch the Issuer "acme" with:' fails with "didn't contain any valid certificates":
      """
      spec: {acme: {caBundle: bm8gUEVN}}
      """
    And the step 'I patch the Issuer "acme" with:' fails with "apiKeySecretRef or apiTokenSecretRef is required":
      """
      spec: {acme: {solvers: [{dns01: {cloudflare: {}}}]}}
      """
    When I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          server: https://acme-v02.api.letsencript.org/directory
          privateKeySecretRef: {name: account}
          solvers: [{http01: {ingress: {}}}]
      """
    Then the Issuer "acme" has "ErrRegisterACMEAccount" at ".status.conditions[0].reason"

  Scenario: An issuer is ready once the Secret of its external account has come
    Given I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          server: https://acme.example.test/directory
          privateKeySecretRef: {name: account}
          solvers: [{http01: {ingress: {}}}]
          externalAccountBinding: {keyID: a, keySecretRef: {name: binding, key: secret}}
      """
    Then the Issuer "acme" has /"binding" not found/ at ".status.conditions[0].message"
    When I apply:
      """
      {apiVersion: v1, kind: Secret, metadata: {name: binding}, stringData: {secret: bWFkZS11cA}}
      """
    Then the Issuer "acme" has the condition "Ready"

  Scenario: A key that a manifest drops goes, also after a patch has changed it
    Given I apply:
      """
      {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], sessionAffinity: None}}
      """
    And I patch the Service "web" with:
      """
      spec: {sessionAffinity: ClientIP}
      """
    When I apply:
      """
      {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
      """
    Then the Service "web" has "None" at ".spec.sessionAffinity"
    And the API server refuses this with 'unknown field "metadata.label"':
      """
      {apiVersion: v1, kind: Service, metadata: {name: web, label: {a: b}}, spec: {ports: [{port: 80}]}}
      """

  Scenario: Only a valid pull policy is replaced, and its Pod can be applied again
    Then the step 'I apply:' fails with 'Unsupported value: "always"':
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: idle}
      spec:
        terminationGracePeriodSeconds: 0
        containers: [{name: main, image: "${lab.image.nginx}", imagePullPolicy: always, command: [sleep, "600"]}]
      """
    When I apply:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: idle}
      spec:
        terminationGracePeriodSeconds: 0
        containers: [{name: main, image: "${lab.image.nginx}", imagePullPolicy: Always, command: [sleep, "600"]}]
      """
    And I apply:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: idle}
      spec:
        terminationGracePeriodSeconds: 0
        containers: [{name: main, image: "${lab.image.nginx}", imagePullPolicy: Always, command: [sleep, "600"]}]
      """
    Then the Pod "idle" has "IfNotPresent" at ".spec.containers[0].imagePullPolicy"
