version: 1
node:
  name: $NAME
  data_centre: $DATA_CENTRE
  root: $ROOT
  stage: $STAGE
  data_dir: $NAME
  access_log: $NAME.access
  https: ":443"
  dns: ":53"
  admin: "127.0.0.1:9090"
  admin_token_file: admin.token
  reverse_dns: off
  interface: $INTERFACE
  packets:
    pin_path: $PINS/$NAME
    floods: {min_rate: 500}
  # Six nodes and their visitors share the processors, so a wait says little about one node's load.
  overload: {max_delay: 5s}
  probation: 2s
  cluster:
    secret_file: cluster.secret
    peers: {listen: "$IPV4:7948"}
    gossip: {listen: "$IPV4:7946", join: [$NEIGHBOURS]}
    wide_gossip: {listen: "$IPV4:7947", join: [$EVERYONE]}
    balancing:
      address: $IPV4
      vips: [$VIPS_IPV4, "$VIPS_IPV6"]
      buckets: 512
      etcd: {endpoints: ["$ETCD"], ca_file: "$ETCD_CA", cert_file: "$ETCD_CERT", key_file: "$ETCD_KEY"}
      bgp:
        as: 65001
        next_hop_ipv6: "$IPV6"
        hold_time: 30s
        neighbours: [{address: $ROUTER, as: $ROUTER_AS}]
      # Nothing here sets off SYN cookies, for which a drain would wait two minutes.
      timeouts: {syn_cookie: 1s}
