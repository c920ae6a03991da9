# The Consul ACL policy for Ferric's token.
service_prefix "ferric-" {
  policy = "write"
}

# Without this, Consul leaves every instance out of its answers.
node_prefix "" {
  policy = "read"
}
