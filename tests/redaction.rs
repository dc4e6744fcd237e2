//! Secret values that a scenario spells out reach neither the console nor a report. `verdicts` shows that in a lab.

mod common;

use common::Folder;

/// Every value that must stay hidden has "hidden" in it.
const FEATURE: &str = r#"Feature: Secret values
  Scenario: On loopback
    Given this topology:
      """
      provider: hetzner
      ingress: {kind: traefik, traefikArgs: [--hub.token=hidden-1]}
      """
    And a backend "a" on loopback
    When an outside client requests "http://shop/?access_token=hidden-2" with the headers:
      | Authorization | Bearer hidden-3 |
    Then the response body has "nothing of the kind"

  Scenario: Never run
    Given this topology:
      """
      charts: [{release: shop, chart: chart, values: {db: {password: hidden-4}}}]
      """
    And the topology has the settings:
      | charts[0].values.apiKey | hidden-5 |
    When I apply:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: shop}
      spec:
        containers:
          - name: shop
            image: shop
            args: [--token, hidden-6, "--database=postgres://shop:hidden-7@db/shop"]
            env: [{name: A, value: hidden-8}, {name: B, value: hidden}]
      """
    And I patch the Pod "shop" with:
      """
      [{op: replace, path: /spec/containers/0/env/0/value, value: hidden-9}]
      """
    And I upgrade the release "shop" with the values:
      """
      extraEnv: {C: hidden-10}
      smtp:
        password: |
          hidden-11
      """
    Then the Pod "shop" does not log "error"
"#;

#[test]
fn doc_strings_tables_and_arguments_are_redacted() {
    let folder = Folder::new();
    folder
        .write("features/a.feature", FEATURE)
        .write("scenarios/chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
    let no_engine = format!("unix://{}", folder.path("no-engine").display());
    let ran = common::run(folder.command(common::LBLAB, "run --wait 1s").env("DOCKER_HOST", no_engine), "");
    let ran = ran.exits(3).says("0 passed, 1 failed, 1 not run");
    let files = walkdir::WalkDir::new(folder.path("lblab-out")).into_iter().map(Result::unwrap);
    let written = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).chain([ran.out, ran.err]);
    let lines: Vec<String> = written.flat_map(|text| text.lines().map(str::to_owned).collect::<Vec<_>>()).collect();
    assert!(lines.iter().any(|line| line.contains("{name: B, value: [redacted]}")));
    assert_eq!(lines.iter().filter(|line| line.contains("hidden-")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn lint_does_not_quote_a_secret_value() {
    let feature = "Feature: A\nScenario: B\nGiven this topology:\n\"\"\"\ncluster: {workers: --token=hidden-1}\n\"\"\"\n\
        Then the vault opens with --password=hidden-2";
    let ran = Folder::new().write("features/a.feature", feature).lblab("lint").exits(2).says("[redacted]");
    assert!(!(ran.out + &ran.err).contains("hidden-"));
}
