apiVersion: v2
name: ironhand
description: Ironhand's server, with a pod for each conversation
type: application
version: 0.1.0
appVersion: 0.1.0
