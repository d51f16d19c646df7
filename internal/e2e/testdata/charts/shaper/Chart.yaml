apiVersion: v2
name: shaper
version: 1.0.0
