apiVersion: v2
name: tollbridge
description: Replicas of tollbridge, which serves REST services as MCP tools, with the Redis that they share
type: application
version: 0.1.0
appVersion: 0.1.0
