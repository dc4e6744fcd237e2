apiVersion: v2
name: note
version: 0.1.0
