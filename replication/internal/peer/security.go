package peer

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"slices"
	"time"
)

// ErrWrongSecret reports a peer whose key comes from none of our secrets.
var ErrWrongSecret = errors.New("the peer has a different Secret")

// SecretTLS returns the configuration of a member that proves that it knows
// secrets[0], and trusts a peer that knows any of them.
//
// A secret yields a key pair, the same on every member. Names and dates in the
// certificate mean nothing, so neither addresses nor clocks need agree.
func SecretTLS(secrets []string) (*tls.Config, error) {
	keys := make([]ed25519.PrivateKey, len(secrets))
	for i, secret := range secrets {
		// Anyone who connects sees the public key, so make guessing slow.
		seed, err := pbkdf2.Key(sha256.New, secret, []byte("paddock member key 1"), 50_000, ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		keys[i] = ed25519.NewKeyFromSeed(seed)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, keys[0].Public(), keys[0])
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: keys[0]}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // there is no chain: the key itself is checked below
		VerifyConnection: func(state tls.ConnectionState) error {
			known := func(key ed25519.PrivateKey) bool {
				return key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey)
			}
			if len(state.PeerCertificates) == 0 || !slices.ContainsFunc(keys, known) {
				return ErrWrongSecret
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}

// MutualTLS returns a copy of the user's configuration under which each side
// must show the other a trusted certificate. It refuses one that would trust
// strangers, as the system's roots do.
func MutualTLS(user *tls.Config) (*tls.Config, error) {
	config := user.Clone()
	if len(config.Certificates) == 0 && (config.GetCertificate == nil || config.GetClientCertificate == nil) {
		return nil, errors.New("needs Certificates, or both GetCertificate and GetClientCertificate")
	}
	if config.GetConfigForClient != nil {
		return nil, errors.New("must not set GetConfigForClient, which could let a peer in unchecked")
	}
	if config.ClientCAs == nil {
		config.ClientCAs = config.RootCAs
	} else if config.RootCAs == nil {
		config.RootCAs = config.ClientCAs
	}
	ownCheck := config.VerifyConnection != nil || config.VerifyPeerCertificate != nil
	switch {
	case config.InsecureSkipVerify && !ownCheck:
		return nil, errors.New("sets InsecureSkipVerify without VerifyConnection, and so would trust anyone")
	case config.RootCAs != nil:
		config.ClientAuth = tls.RequireAndVerifyClientCert
	case ownCheck:
		config.ClientAuth = tls.RequireAnyClientCert
	default:
		return nil, errors.New("needs RootCAs, to say whose certificates are trusted")
	}
	config.MinVersion = max(config.MinVersion, tls.VersionTLS12)
	config.SessionTicketsDisabled = true // a resumed session would skip VerifyPeerCertificate
	config.DynamicRecordSizingDisabled = true
	return config, nil
}
