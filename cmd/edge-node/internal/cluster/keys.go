package cluster

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"slices"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

// Keys derives a key for one purpose from each secret. Nodes of every release must agree on these.
func Keys(secrets []config.Secret, purpose string) [][]byte {
	keys := make([][]byte, len(secrets))
	for i, secret := range secrets {
		keys[i], _ = hkdf.Key(sha256.New, secret, nil, "foreshore v1 "+purpose, 32) // fails only for a huge length
	}
	return keys
}

// mutualTLS returns the configuration for both ends of a connection between nodes. Each proves
// that it holds a key which only a secret gives, so there is no authority and nothing expires.
func mutualTLS(secrets []config.Secret) (*tls.Config, error) {
	var keys []ed25519.PrivateKey
	for _, seed := range Keys(secrets, "peer tls") {
		keys = append(keys, ed25519.NewKeyFromSeed(seed))
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, keys[0].Public(), keys[0])
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: keys[0]}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // of names and authorities: the key itself is checked below
		VerifyConnection: func(state tls.ConnectionState) error {
			theirs, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if !slices.ContainsFunc(keys, func(key ed25519.PrivateKey) bool { return theirs.Equal(key.Public()) }) {
				return errors.New("the other node's first cluster secret is not in this node's secret_file")
			}
			return nil
		},
	}, nil
}
