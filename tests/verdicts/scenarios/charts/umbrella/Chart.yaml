apiVersion: v2
name: umbrella
version: 1.0.0
dependencies:
  - {name: hooked, version: 1.0.0, repository: "file://../hooked"}
