package opstest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
)

// certify returns a certificate for a member on loopback, signed by the issuer;
// with none, an authority's own.
func certify(t *testing.T, issuer *tls.Certificate) *tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	testkit.OK(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: rand.Text()},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	der := testkit.Must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey))(t)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: testkit.Must(x509.ParseCertificate(der))(t)}
}

func tlsFrom(t *testing.T, issuer *tls.Certificate, trusted ...*tls.Certificate) *tls.Config {
	config := &tls.Config{Certificates: []tls.Certificate{*certify(t, issuer)}, RootCAs: x509.NewCertPool()}
	for _, authority := range trusted {
		config.RootCAs.AddCert(authority.Leaf)
	}
	return config
}

// credentials give a member one of Secret, TLS and Insecure.
type credentials func(*engine.Config)

func withSecret(own string, others ...string) credentials {
	return func(c *engine.Config) { c.Secret, c.OtherSecrets, c.TLS, c.Insecure = own, others, nil, false }
}

func withTLS(config *tls.Config) credentials {
	return func(c *engine.Config) { c.Secret, c.TLS, c.Insecure = "", config, false }
}

func inPlainText(c *engine.Config) { c.Secret, c.TLS, c.Insecure = "", nil, true }

// mismatches are pairs of credentials, and the words in which each side must
// tell of the other's.
func mismatches(t *testing.T) map[string]mismatch {
	ours, theirs := certify(t, nil), certify(t, nil)
	members := withTLS(tlsFrom(t, ours, ours))
	return map[string]mismatch{
		"wrong secret":          {withSecret(secret), withSecret("another"), "Secret"},
		"untrusted certificate": {members, withTLS(tlsFrom(t, theirs, ours)), "certificate"},
		"untrusted authority":   {members, withTLS(tlsFrom(t, ours, theirs)), "certificate"},
		"secret against TLS":    {members, withSecret(secret), "Secret"},
		"plain text to TLS":     {withSecret(secret), inPlainText, "Insecure"},
		"TLS to plain text":     {inPlainText, withSecret(secret), "Insecure"},
	}
}

type mismatch struct {
	member, stranger credentials
	words            string
}

func TestStrangerIsRefusedAndBothSidesSayWhy(t *testing.T) {
	t.Parallel()
	for name, m := range mismatches(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 1)
			s.configure(m.member)
			config := s.observer("o")
			m.stranger(&config)
			memberLog, strangerLog := keepLog(&s.configs[0]), keepLog(&config)
			j := s.found()

			stranger := open(t, config)
			memberLog.await(t, m.words)
			strangerLog.await(t, m.words)
			awaitProblem(t, stranger, m.words)
			if status := stranger.Status(); len(status.Members) > 0 || len(contents(stranger)) > 1 {
				t.Fatalf("the stranger has learned %+v", status)
			}
			j.resume(t, s.engines[0])
			awaitMembers(t, s.engines[0], "a")
		})
	}
}

func TestFoundersWithUnlikeCredentialsSayWhyTheyWait(t *testing.T) {
	t.Parallel()
	for name, m := range mismatches(t) {
		if name == "secret against TLS" {
			continue // each knows only its own half of the reason
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 2)
			m.member(&s.configs[0])
			m.stranger(&s.configs[1])
			s.startAll()
			awaitProblem(t, s.engines[0], "waiting for founders b", m.words)
			awaitProblem(t, s.engines[1], "waiting for founders a", m.words)
		})
	}
}

func TestMemberOfAnotherClusterIsRefusedAndBothSidesSayWhy(t *testing.T) {
	t.Parallel()
	ours, theirs := newSite(t, 3), newSite(t, 3)
	ourLog := keepLog(&ours.configs[0])
	j := ours.found()
	theirs.startAll()
	testkit.OK(t, theirs.engines[2].Sync(testkit.Context(t)))
	theirs.stopAll()
	ours.stop(2)

	config := ours.configs[2]
	config.Dir = theirs.configs[2].Dir
	theirLog := keepLog(&config)
	stranger := open(t, config)
	testkit.Is(t, stopped(t, stranger), engine.ErrWrongDirectory)
	awaitProblem(t, stranger, "another cluster")
	ourLog.await(t, "another cluster")
	theirLog.await(t, "another cluster")
	if nodes := contents(stranger); len(nodes) > 1 {
		t.Fatalf("the stranger has %d nodes", len(nodes))
	}
	testkit.OK(t, stranger.Close())
	j.resume(t, ours.start(2))
}

func TestUnsafeTLSIsRefused(t *testing.T) {
	t.Parallel()
	authority := certify(t, nil)
	for words, spoil := range map[string]func(*tls.Config){
		"needs Certificates": func(c *tls.Config) { c.Certificates = nil },
		"needs RootCAs":      func(c *tls.Config) { c.RootCAs = nil },
		"InsecureSkipVerify": func(c *tls.Config) { c.InsecureSkipVerify = true },
		"GetConfigForClient": func(c *tls.Config) {
			c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, nil }
		},
	} {
		config := newSite(t, 1).configs[0]
		withTLS(tlsFrom(t, authority, authority))(&config)
		spoil(config.TLS)
		_, err := engine.Open(config)
		if testkit.Is(t, err, engine.ErrBadConfig); !strings.Contains(err.Error(), words) {
			t.Errorf("%q does not say %q", err, words)
		}
	}
}

func TestCredentialsRotateByRollingRestarts(t *testing.T) {
	t.Parallel()
	old, fresh := certify(t, nil), certify(t, nil)
	for name, stages := range map[string][]credentials{
		"secret": {withSecret("old"), withSecret("old", "new"), withSecret("new", "old"), withSecret("new")},
		"certificates": {
			withTLS(tlsFrom(t, old, old)), withTLS(tlsFrom(t, old, old, fresh)),
			withTLS(tlsFrom(t, fresh, old, fresh)), withTLS(tlsFrom(t, fresh, fresh)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 3)
			s.configure(stages[0])
			j := s.found()
			for _, stage := range stages[1:] {
				s.configure(stage)
				for i := range s.configs {
					s.restart(i)
					j.resume(t, s.engines...)
				}
			}
			config := s.observer("o")
			stages[0](&config)
			awaitProblem(t, open(t, config), "waiting for a voter", "a: ")
			awaitMembers(t, s.engines[0], "a", "b", "c")
		})
	}
}
