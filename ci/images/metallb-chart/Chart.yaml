apiVersion: v2
name: metallb
description: Runs MetalLB in a lab where its official chart cannot be pulled.
