package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

const bodySize = 1024

func newBody() string { return strings.Repeat(rand.Text(), bodySize)[:bodySize] }

const originServer = `access_log off;
  server {
    listen %s;
    location / { default_type text/html; add_header Cache-Control no-cache; return 200 "%s"; }
  }`

const proxyServer = `log_format json escape=json '{"v":1,"time":"$time_iso8601","client":"$remote_addr","site":"default",'
    '"protocol":"$server_protocol","tls":false,"method":"$request_method","host":"$http_host","path":"$uri",'
    '"status":$status,"bytes":$body_bytes_sent,"duration":$request_time,"user_agent":"$http_user_agent"}';
  access_log nginx.log json buffer=256k flush=1s;
  upstream origin { server %[2]s; keepalive 1024; keepalive_requests 100000000; }
  server {
    listen %[1]s reuseport;
    location / {
      proxy_pass http://origin;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-For $remote_addr;
      proxy_set_header X-Real-IP $remote_addr;
      proxy_set_header X-Forwarded-Host $http_host;
      proxy_set_header X-Forwarded-Proto $scheme;
      proxy_set_header CDN-Loop nginx;
    }
  }`

// startProxies returns nginx and edge-node, before one origin.
func startProxies(lab *servers.Lab) (peer, ours *servers.Server, err error) {
	body := newBody()
	origin, err := lab.StartNginx("origin", "1", func(address string) string { return fmt.Sprintf(originServer, address, body) })
	if err != nil {
		return nil, nil, err
	}
	peer, err = lab.StartNginx("nginx", "auto", func(address string) string { return fmt.Sprintf(proxyServer, address, origin.Address) })
	if err != nil {
		return nil, nil, err
	}
	// With --origin alone, the firewall would be on.
	ours, err = lab.StartEdgeNode("edge-node", `{version: 1, sites: [{name: bench, hosts: ["*"], origins: [{url: "http://`+origin.Address+`"}]}]}`)
	return peer, ours, err
}
