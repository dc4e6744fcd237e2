# It has the few values of Traefik's official chart that this repository and its changes use.
apiVersion: v2
name: traefik
version: 1.0.0
