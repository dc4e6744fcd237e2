apiVersion: v2
name: cert-manager
description: Runs lblab's cert-manager launcher under the object names and values of the official chart
