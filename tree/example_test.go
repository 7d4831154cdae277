package tree_test

import (
	"errors"
	"fmt"

	"github.com/paddock/paddock/tree"
)

func ExampleValidate() {
	err := tree.Validate(
		tree.Check("/config", 7),
		tree.Put("/config/limits/", []byte("100")),
	)
	fmt.Println(err)
	fmt.Println(errors.Is(err, tree.ErrBadPath))
	// Output:
	// op 1, "/config/limits/": invalid path: it has a trailing or double slash
	// true
}

func ExampleNode_Name() {
	fmt.Println(tree.Node{Path: "/locks/billing/app-0-W-0000000002"}.Name())
	// Output: app-0-W-0000000002
}
