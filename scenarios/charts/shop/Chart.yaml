apiVersion: v2
name: shop
description: An example of a user's chart, with its own ingress, host name and ACME issuer
version: 0.1.0
