apiVersion: v2
name: ferric
description: Bare metal provisioning that speaks the OpenStack Ironic API
type: application
version: 0.1.0
appVersion: 0.1.0
