apiVersion: v2
name: haproxy
description: HAProxy Technologies' ingress controller, for the whole cluster
version: 1.0.0
