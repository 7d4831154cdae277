package lock

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/tree"
)

// A Mode is what an [Entry] asks for. Its value is the letter in the entry's name.
type Mode byte

// The modes.
const (
	Write   Mode = 'W' // a mutex, a write lock or leadership
	Read    Mode = 'R' // a read lock
	Permit  Mode = 'S' // one of a semaphore's permits
	arrival Mode = 'B' // a place at a double barrier, which is no lock
)

// String returns "write", "read" or "permit".
func (m Mode) String() string {
	switch m {
	case Write:
		return "write"
	case Read:
		return "read"
	case Permit:
		return "permit"
	}
	return fmt.Sprintf("Mode(%q)", byte(m))
}

// An Entry is one holder or waiter of a lock, a semaphore or an election.
type Entry struct {
	Path    string // of its node
	Member  string
	Session tree.SessionID
	Mode    Mode
	Size    int       // of the semaphore, if Mode is Permit
	Token   uint64    // what [Grant.Token] returns, or will
	Joined  time.Time // by its member's wall clock
	Held    bool      // it is admitted, and not waiting
}

// Queue yields the entries at path in order: the holders, and then the waiters.
// It yields nothing for a path that is missing or is not in use as a lock.
func Queue(view tree.View, path string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		var first kind
		ahead, held := 0, true
		for node, k := range entries(view, path) {
			if k.mode == arrival {
				return
			} else if ahead == 0 {
				first = k
			}
			held = held && k == first && k.admits(ahead)
			ahead++
			member, token := holderOf(node)
			entry := Entry{
				Path: node.Path, Member: member, Session: node.Owner, Mode: k.mode,
				Size: k.size, Token: token, Joined: node.CreateTime, Held: held,
			}
			if !yield(entry) {
				return
			}
		}
	}
}

// A kind is the middle of an entry's name: "W", "R", or a letter and a size such
// as "S3". Only entries of one kind are ever admitted together.
type kind struct {
	mode Mode
	size int
}

var (
	writer = kind{mode: Write}
	reader = kind{mode: Read}
)

func (k kind) String() string {
	if k.size == 0 {
		return string(rune(k.mode))
	}
	return string(rune(k.mode)) + strconv.Itoa(k.size)
}

// admits reports whether there is room behind so many holders of the same kind.
func (k kind) admits(ahead int) bool { return k == reader || ahead < max(k.size, 1) }

// kindOf reads the name of a sequential node, and reports whether it is an entry.
func kindOf(node tree.Node) (kind, bool) {
	_, label := splitName(node)
	if node.Owner == 0 || label == "" {
		return kind{}, false
	}
	switch k := (kind{mode: Mode(label[0])}); k.mode {
	case Write, Read:
		return k, len(label) == 1
	case Permit, arrival:
		size, err := strconv.Atoi(label[1:])
		return kind{k.mode, size}, err == nil && size > 0
	}
	return kind{}, false
}

// splitName parts "<member>-<kind>-<number>" from the right, since a member's name
// may have dashes.
func splitName(node tree.Node) (member, label string) {
	name := node.Name()
	name = name[:max(strings.LastIndexByte(name, '-'), 0)]
	if i := strings.LastIndexByte(name, '-'); i >= 0 {
		return name[:i], name[i+1:]
	}
	return "", ""
}

// holderOf returns an entry's member and token. A downgraded one has them as its data.
func holderOf(node tree.Node) (member string, token uint64) {
	if !node.Sequential {
		_, _ = fmt.Sscan(string(node.Data), &member, &token)
		return member, token
	}
	member, _ = splitName(node)
	return member, uint64(node.Created)
}

// downgradedName is the entry of a writer that has become a reader, and its data
// is the member's name. It stands before all that have numbers. One name will do:
// no other writer is admitted until it has gone.
const downgradedName = "downgraded-R"

func downgraded(view tree.View, path string) (tree.Node, bool) {
	path = child(path, downgradedName)
	if exists, _ := view.Exists(path); !exists {
		return tree.Node{}, false
	}
	node, _ := view.Get(path)
	return node, node.Owner != 0
}

// entries yields the queue at path, from its front.
func entries(view tree.View, path string) iter.Seq2[tree.Node, kind] {
	return func(yield func(tree.Node, kind) bool) {
		if node, ok := downgraded(view, path); ok && !yield(node, reader) {
			return
		}
		for _, node := range view.Ascend(path, 0) {
			if k, ok := kindOf(node); ok && !yield(node, k) {
				return
			}
		}
	}
}

// front returns the first entry at path, or the zero Node.
func front(view tree.View, path string) (tree.Node, kind) {
	for node, k := range entries(view, path) {
		return node, k
	}
	return tree.Node{}, kind{}
}

// child joins a path and a name. An invalid path never yields a valid one.
func child(path, name string) string {
	switch path {
	case "":
		return path
	case "/":
		return path + name
	}
	return path + "/" + name
}
