sites:
  - name: shop
    hosts: [shop.example]
    origins: [{url: "http://$ORIGIN"}]
    certificates: [{cert_file: shop.example.pem, key_file: shop.example.key}]
    cache: {upper_tier: porto, fallback_tier: lisbon}
    # A busy machine slows the flood too, to a few dozen requests a second at each node.
    floods: {min_rate: 18, hold: 5s}
    # A data centre's IPv6 visitors share one /64, and so one count.
    ratelimits: [{id: orders, requests: 6000, period: 1m, path: /order/*}]
    waf:
      crs: {mode: block}
      rules: [{id: closed, expression: 'http.request.uri.path eq "$CLOSED"', action: block}]
  # The shop's own people use this copy, and get every change before the customers.
  - name: staff
    hosts: [staff.shop.example]
    origins: [{url: "http://$ORIGIN"}]
    certificates: [{cert_file: shop.example.pem, key_file: shop.example.key}]
    cache: {enabled: false}
zones:
  - {name: shop.example, file: shop.zone}
rollout:
  stages:
    - {name: staff, stage: canary, sites: [staff], soak: 1s}
    - {name: everyone, soak: 1s}
