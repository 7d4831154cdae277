package presence

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/paddock/paddock/tree"
)

// A Group is the path of a directory whose ephemeral children are its members,
// each with a T as JSON. For names alone, let T be struct{}. The directory need
// not exist.
type Group[T any] string

// A Member is one live member of a [Group].
type Member[T any] struct {
	Name  string `json:"name"`
	Value T      `json:"value"`
}

// A Listing is a group at one moment.
type Listing[T any] struct {
	Members []Member[T] // in order of name
	// Invalid has the decoder's error for each name whose data is no T. Those are
	// not among the Members, so one bad instance spoils nothing for the rest.
	Invalid map[string]error
}

// A Reader reads the tree. An engine, a namespace handle and a session's store are
// all Readers.
type Reader interface {
	Sync(ctx context.Context) error
	View() tree.View
}

// A Membership is one's own place in a [Group]. It is safe for concurrent use.
type Membership[T any] struct{ *Node }

// Join adds a member to the group, as [Keeper.Announce] does a node.
func (g Group[T]) Join(ctx context.Context, keeper *Keeper, name string, value T, opts ...Option) (*Membership[T], error) {
	if err := tree.ValidatePath(string(g)); err != nil {
		return nil, err
	}
	if name == "" || strings.Contains(name, "/") {
		return nil, fmt.Errorf("presence: %w: a member's name must not be empty or have a slash: %q", tree.ErrBadPath, name)
	}
	data, err := encode(value)
	if err != nil {
		return nil, err
	}
	node, err := keeper.Announce(ctx, strings.TrimSuffix(string(g), "/")+"/"+name, data, opts...)
	if err != nil {
		return nil, err
	}
	return &Membership[T]{node}, nil
}

// Set replaces the member's value, as [Node.Set] does its data.
func (m *Membership[T]) Set(ctx context.Context, value T) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	return m.Node.Set(ctx, data)
}

// List returns the group as it is now. It is linearizable. To look often, or
// without a quorum, use [Group.Follow].
func (g Group[T]) List(ctx context.Context, from Reader) (Listing[T], error) {
	var listing Listing[T]
	if err := tree.ValidatePath(string(g)); err != nil {
		return listing, err
	}
	if err := from.Sync(ctx); err != nil {
		return listing, err
	}
	for node := range from.View().ChildrenAfter(string(g), "") {
		if g.includes(node) {
			listing.add(decode[T](node))
		}
	}
	return listing, nil
}

// includes reports whether the directory, or a child of it, is a member.
func (g Group[T]) includes(node tree.Node) bool { return node.Owner != 0 && node.Path != string(g) }

// An entry is a member, or a name whose data does not decode.
type entry[T any] struct {
	Member[T]
	err error
}

func (l *Listing[T]) add(e entry[T]) {
	if e.err == nil {
		l.Members = append(l.Members, e.Member)
		return
	}
	if l.Invalid == nil {
		l.Invalid = map[string]error{}
	}
	l.Invalid[e.Name] = e.err
}

func encode[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("presence: encoding the value: %w", err)
	}
	return data, nil
}

func decode[T any](node tree.Node) entry[T] {
	var value T
	if err := json.Unmarshal(node.Data, &value); err != nil {
		return entry[T]{Member[T]{Name: node.Name()}, fmt.Errorf("presence: decoding %s: %w", node.Path, err)}
	}
	return entry[T]{Member: Member[T]{node.Name(), value}}
}
