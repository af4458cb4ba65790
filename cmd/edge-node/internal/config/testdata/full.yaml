version: 1
node:
  http: ":8080"
  https: "[::1]:8443"
  public_https_port: 443
  admin: localhost:9090
  data_dir: state
  access_log: off
  trusted_proxies: [10.0.0.0/8, "2001:db8::1"]
  proxy_protocol_from: [192.0.2.1]
  limits: {connections: 5000, connections_per_client: off, header_size: 32KiB, quic_retry_rate: 50}
  timeouts: {header: 1s, body: 2s, send: 3s, idle: 4s, shutdown: 5s}
sites:
  - name: shop
    hosts: [Shop.Example., "*.shop.example", bücher.example]
    origins:
      - url: https://app.example/
        host_header: app.example
        max_connections: 64
    redirect_to_https: true
    max_body_size: 1.5 MB
    timeouts: &patient
      connect: 500ms
      response: 2m
      stream: 24h
  - name: rest
    hosts: ["*"]
    origins: [{url: "http://127.0.0.1:3000"}]
    timeouts: *patient
