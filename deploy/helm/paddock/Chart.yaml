apiVersion: v2
name: paddock
description: A ZooKeeper ensemble that ships its history to a bucket, and comes back from it
type: application
version: 0.1.0
# For ordinals that start at 1, the label that holds them, and admission policies.
kubeVersion: ">=1.30.0-0"
