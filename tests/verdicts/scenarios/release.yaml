provider: hetzner
cloud: {speed: 60}
charts:
  - {release: store, namespace: store, chart: charts/release, values: {size: large}}
replaceImages: {registry.example.test/migrate: "${lab.image.nginx}"}
