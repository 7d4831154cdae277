package tree_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/tree"
)

func TestValidatePath(t *testing.T) {
	longest, deepest := "/"+strings.Repeat("a", tree.MaxPathLen-1), strings.Repeat("/a", tree.MaxDepth)
	for want, paths := range map[error][]string{
		nil: {"/", "/a/b", "/...", "/.a", "/ ", "/~", "/节点", "/\u00a0", "/\ud7ff", "/\uf900", "/\uffef", longest, deepest},
		tree.ErrBadPath: {
			"", "a", "//", "/a/", "/a//b", "/.", "/../a", "/\x00", "/\x1f", "/\x7f", "/\u009f",
			"/\ue000", "/\uf8ff", "/\ufff0", "/\ufffd", "/😀", "/\xff", "/\xe8\x8a", "/\xed\xa0\x80",
		},
		tree.ErrTooLarge: {longest + "a", deepest + "/a"},
	} {
		for _, path := range paths {
			if err := tree.ValidatePath(path); !errors.Is(err, want) {
				t.Errorf("ValidatePath(%.40q) = %v, want %v", path, err, want)
			}
		}
	}
}

func TestValidate(t *testing.T) {
	type ops = []tree.Op
	sequential := func(prefix string) tree.Op { return tree.Create(prefix, nil, tree.Sequential()) }
	create := func(opts ...tree.CreateOption) ops { return ops{tree.Create("/a", nil, opts...)} }
	largest := tree.Put("/a", make([]byte, tree.MaxDataSize))
	tooLarge := tree.Put("/a", make([]byte, tree.MaxDataSize+1))

	// Where a case fails, its last operation is to blame.
	for name, c := range map[string]struct {
		ops  ops
		want error
	}{
		"nothing":                 {nil, nil},
		"prefixes":                {ops{sequential("/"), sequential("/a/"), sequential("/a/..")}, nil},
		"prefix with empty name":  {ops{sequential("/a//")}, tree.ErrBadPath},
		"no room for the number":  {ops{sequential("/" + strings.Repeat("a", tree.MaxPathLen-21))}, tree.ErrTooLarge},
		"delete the root":         {ops{tree.Delete("/", 0)}, tree.ErrBadPath},
		"delete everything":       {ops{tree.DeleteAll("/")}, tree.ErrBadPath},
		"paths are judged first":  {ops{tooLarge, tree.Check("a", 0)}, tree.ErrBadPath},
		"largest data":            {ops{largest, tooLarge}, tree.ErrTooLarge},
		"too many bytes":          {slices.Repeat(ops{largest}, tree.MaxTxnSize/tree.MaxDataSize), tree.ErrTooLarge},
		"most operations":         {slices.Repeat(create(), tree.MaxTxnOps), nil},
		"too many operations":     {slices.Repeat(create(), tree.MaxTxnOps+1), tree.ErrTooLarge},
		"zero Op":                 {ops{{}}, tree.ErrBadOp},
		"no session":              {create(tree.Ephemeral(0)), tree.ErrBadOp},
		"no time to live":         {create(tree.TTL(0)), tree.ErrBadOp},
		"ephemeral container":     {create(tree.Ephemeral(1), tree.Container()), tree.ErrBadOp},
		"container with TTL":      {create(tree.Container(), tree.TTL(time.Second)), tree.ErrBadOp},
		"ephemeral in containers": {create(tree.Ephemeral(1), tree.ContainerParents()), nil},
		"negative quota":          {ops{tree.SetQuota("/", tree.Quota{Bytes: -1})}, tree.ErrBadOp},
	} {
		err := tree.Validate(c.ops...)
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if e, ok := errors.AsType[*tree.OpError](err); err != nil && (!ok || e.Index != len(c.ops)-1) {
			t.Errorf("%s: %v does not blame the last operation", name, err)
		}
	}
}
