# At this speed the idle timeout of four minutes lasts six seconds.
provider: azure
cloud: {speed: 40}
machines:
  a: {runs: https-server}
frontends:
  api:
    ports: [6443]
    backends: [a]
