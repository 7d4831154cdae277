package engine

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lni/vfs"

	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/tree"
)

// Config describes a member. The same one serves for its first start and every
// later one, even after its disk was wiped. Space around a value is ignored.
type Config struct {
	// Dir is the member's own directory, made if need be. It is required unless
	// InMemory is set.
	Dir string
	// InMemory makes a lone member that keeps nothing.
	InMemory bool

	// Name is this member's name, unique in its cluster. A lone member needs none,
	// and is then called "local".
	Name string
	// Peers are the founding voters, as name -> host:port. With none, the member
	// is alone and opens no socket. The cluster is founded when all have met;
	// after that, a new name here joins as a voter, and addresses may change.
	Peers map[string]string
	// Addr is where a member that is not in Peers is reached. It joins through
	// them, as an observer.
	Addr string
	// Listen is the host:port to listen on, if not the member's own address. By
	// default an IP address or "localhost" is bound as it is, and any other name
	// stands for all interfaces.
	Listen string

	// A member with peers needs exactly one of Secret, TLS and Insecure.

	// Secret is shared by the members, and yields their mutual TLS. Make it long
	// and random: whoever has it can do anything.
	Secret string
	// OtherSecrets are accepted from peers as well, so that a new Secret can come
	// in by rolling restarts.
	OtherSecrets []string
	// TLS has the member's own certificate, good for both client and server, and
	// in RootCAs the authority that vouches for members and nothing else.
	TLS *tls.Config
	// Insecure sends plain text, and trusts whoever reaches the port.
	Insecure bool

	// Logger is told of leaders, members and failures. By default nothing is logged.
	Logger *slog.Logger

	// Sandbox is for package enginetest. Leave it nil.
	Sandbox *sandbox.Sandbox
}

// ParsePeers reads Config.Peers from text, as in a flag or the environment:
//
//	app-0=app-0.app:7400, app-1=app-1.app:7400, app-2=app-2.app:7400
//
// Commas or line ends separate the entries. Space is ignored, and so is the rest of
// a line after "#". An empty list is an error: with an unset variable, every
// instance would run alone, and hold every lock.
func ParsePeers(list string) (map[string]string, error) {
	peers := map[string]string{}
	var entries []string
	for line := range strings.Lines(list) {
		line, _, _ = strings.Cut(line, "#")
		entries = append(entries, strings.Split(line, ",")...)
	}
	for _, entry := range entries {
		name, addr, paired := strings.Cut(entry, "=")
		name, addr = tidy(name), tidy(addr)
		switch _, repeated := peers[name]; {
		case name == "" && !paired:
		case !paired || strings.Contains(addr, "="):
			return nil, fmt.Errorf("paddock: peer %q is not name=host:port; commas or line ends separate the peers", tidy(entry))
		case repeated:
			return nil, fmt.Errorf("paddock: peer %q is listed twice", name)
		default:
			peers[name] = addr
		}
	}
	if len(peers) == 0 {
		return nil, errors.New("paddock: the list of peers is empty; to run alone, leave Config.Peers unset")
	}
	return peers, nil
}

// tidy drops what editors and shells leave around a value.
func tidy(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

// problems collects what is wrong with a Config, so that one error has it all.
type problems []error

func (p *problems) note(field string, err error) {
	if err != nil {
		*p = append(*p, fmt.Errorf("  %s: %w", field, err))
	}
}

func (p *problems) noteIf(wrong bool, field, complaint string) {
	if wrong {
		p.note(field, errors.New(complaint))
	}
}

// resolve checks the Config, which it leaves untouched, and fills in the defaults.
func (c Config) resolve() (replication.Config, error) {
	var p problems
	r := replication.Config{
		Dir: tidy(c.Dir), Name: tidy(c.Name), Addr: tidy(c.Addr), Listen: tidy(c.Listen),
		Logger: cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
	}
	if c.Sandbox != nil {
		r.Sandbox = *c.Sandbox
	}
	r.Sandbox.ClockRate = cmp.Or(r.Sandbox.ClockRate, 1)

	p.noteIf(r.Dir == "" && !c.InMemory, "Dir", "is required, unless InMemory is set")
	if c.InMemory {
		p.noteIf(r.Dir != "", "InMemory", "cannot go with Dir")
		p.noteIf(len(c.Peers) > 0, "InMemory", "cannot go with Peers: a voter must remember what it promised")
		r.Dir, r.Sandbox.FS = "/paddock", vfs.NewMem()
	}
	if r.Dir != "" {
		var err error
		r.Dir, err = filepath.Abs(r.Dir) // the host may change its working directory
		p.note("Dir", err)
	}
	if r.Name != "" {
		p.note("Name", checkName(r.Name))
	}
	r.Peers = c.resolvePeers(&p)
	resolveAddresses(&r, &p)
	r.TLS = c.resolveSecurity(&p)
	if len(p) > 0 {
		return r, fmt.Errorf("%w:\n%w", ErrBadConfig, errors.Join(p...))
	}
	if secret := tidy(c.Secret); len(r.Peers) == 0 && (secret != "" || c.TLS != nil) {
		r.Logger.Warn("paddock: there are credentials but no Peers, so this member runs alone")
	} else if secret != "" && len(secret) < adviseSecretLen {
		r.Logger.Warn("paddock: the Secret is short enough to guess; use 32 random bytes")
	}
	return r, nil
}

const adviseSecretLen = 16

func (c Config) resolvePeers(p *problems) map[string]string {
	peers, names := map[string]string{}, map[string]string{}
	for _, given := range slices.Sorted(maps.Keys(c.Peers)) {
		name, addr, field := tidy(given), tidy(c.Peers[given]), fmt.Sprintf("Peers[%q]", given)
		_, repeated := peers[name]
		p.noteIf(repeated, field, "is listed twice")
		p.noteIf(addr != "" && names[addr] != "", field, fmt.Sprintf("has the same address as %q", names[addr]))
		p.note(field, checkName(name))
		p.note(field, checkAddr(addr))
		peers[name], names[addr] = addr, name
	}
	return peers
}

func resolveAddresses(r *replication.Config, p *problems) {
	listed, voter := r.Peers[r.Name]
	switch {
	case len(r.Peers) == 0:
		p.noteIf(r.Addr != "", "Addr", "needs Peers to join through")
		p.noteIf(r.Listen != "", "Listen", "needs Peers: a lone member opens no socket")
		return
	case r.Name == "":
		p.note("Name", errors.New("is required with Peers"))
	case voter:
		p.noteIf(r.Addr != "" && r.Addr != listed, "Addr", fmt.Sprintf("differs from this member's address in Peers, %q", listed))
		r.Addr = listed
	case r.Addr == "":
		p.note("Name", fmt.Errorf("%q is not in Peers, which are %q; to join as an observer, set Addr", r.Name, slices.Sorted(maps.Keys(r.Peers))))
	default:
		p.note("Addr", checkAddr(r.Addr))
		p.noteIf(slices.Contains(slices.Collect(maps.Values(r.Peers)), r.Addr), "Addr", "is the address of one of the Peers")
	}
	if r.Listen != "" {
		_, _, err := splitAddr(r.Listen)
		p.note("Listen", err)
		return
	}
	// A name may not resolve yet, or may resolve to a service in front of this host.
	host, port, _ := splitAddr(r.Addr)
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
		host = ""
	}
	r.Listen = net.JoinHostPort(host, port)
}

func (c Config) resolveSecurity(p *problems) (config *tls.Config) {
	secrets := []string{tidy(c.Secret)}
	for _, other := range c.OtherSecrets {
		if other = tidy(other); other != "" { // an unset variable, between rotations
			secrets = append(secrets, other)
		}
	}
	var chosen []string
	for field, set := range map[string]bool{"Secret": secrets[0] != "", "TLS": c.TLS != nil, "Insecure": c.Insecure} {
		if set {
			chosen = append(chosen, field)
		}
	}
	slices.Sort(chosen)
	p.noteIf(len(secrets) > 1 && secrets[0] == "", "OtherSecrets", "needs a Secret")
	var err error
	switch {
	case len(chosen) > 1:
		p.note(strings.Join(chosen, " and "), errors.New("set only one"))
	case len(c.Peers) == 0 || c.Insecure:
	case c.TLS != nil:
		config, err = replication.MutualTLS(c.TLS)
		p.note("TLS", err)
	case secrets[0] != "":
		config, err = replication.SecretTLS(secrets)
		p.note("Secret", err)
	default:
		p.note("Secret", errors.New("is empty; a member with Peers needs one of Secret, TLS and Insecure"))
	}
	return config
}

const maxNameLen = 253 // as for a host

// checkName makes sure that a name can be part of a lock's entries.
func checkName(name string) error {
	switch {
	case name == "" || len(name) > maxNameLen:
		return fmt.Errorf("a name has 1 to %d bytes", maxNameLen)
	case strings.ContainsAny(name, "/,=") || strings.ContainsFunc(name, unicode.IsSpace) || tree.ValidatePath("/"+name) != nil:
		return fmt.Errorf("the name %q must be fit to name a node, and have no space, comma or equals sign", name)
	}
	return nil
}

func checkAddr(addr string) error {
	host, _, err := splitAddr(addr)
	if ip, _ := netip.ParseAddr(host); err == nil && (host == "" || ip.IsUnspecified()) {
		return fmt.Errorf("%q names no host that others could dial; to listen on all interfaces, set Listen", addr)
	}
	return err
}

func splitAddr(addr string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(addr)
	number, _ := strconv.ParseUint(port, 10, 32)
	if err != nil || number < 1 || number > 65535 || strings.ContainsAny(host, "/ \t") {
		return "", "", fmt.Errorf("%q is not host:port or [IPv6]:port, with a port from 1 to 65535", addr)
	}
	return host, port, nil
}
