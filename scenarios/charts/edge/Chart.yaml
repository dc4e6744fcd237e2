apiVersion: v2
name: edge
description: Traefik as a team runs it, for the whole cluster
version: 1.0.0
