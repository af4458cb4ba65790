version: 1
node:
  name: porto-1
  data_centre: porto
  regional_tier: madrid
  cluster:
    secret_file: cluster.secret
    peers: {listen: "10.0.0.1:7948", advertise: "198.51.100.1:7948"}
    weight: 3
    gossip: {listen: "10.0.0.1:7946", join: [10.0.0.2:7946]}
    wide_gossip: {listen: ":7947", advertise: "198.51.100.1:7947", join: [seed.example:7947]}
  cache:
    memory_size: 1GiB
    disk_size: 2GB
    dir: /var/cache/edge
    max_object_size: 100MB
    collapse_timeout: 5s
    peer_timeout: 1s
    tiers: {window: 2d, revisit: 30m}
    reserve:
      endpoint: http://127.0.0.1:8333
      bucket: edge
      region: eu-west-1
      prefix: shop
      access_key: id
      secret_key_file: s3.secret
      min_lifetime: 1h
      retention: 7d
      timeout: 3s
sites:
  - name: shop
    hosts: [shop.example]
    origins: [{url: "http://127.0.0.1:3000"}]
    cache:
      rules:
        - {cookies: ["session*"], bypass: true}
        - paths: [/static/*, "*.css"]
          lifetime: 30d
          stale_if_error: off
          ignore_client_directives: true
          key: {keep_query: [v]}
      upper_tier: lisbon
      fallback_tier: madrid
      default_lifetime: 1m
      stale_while_revalidate: 10s
      stale_if_error: 1h
      supply_last_modified: true
      key: {ignore_query: ["utm_*"], sort_query: true, headers: [x-device], cookies: [currency]}
  - name: api
    hosts: [api.example]
    origins: [{url: "http://127.0.0.1:3001"}]
    cache: {enabled: false, tiered: false}
