package inspect

import (
	"fmt"
	"iter"
	"path"
	"strings"

	"github.com/paddock/paddock/tree"
)

// walkAfter yields what view.Walk(root) does after the path last, which need not
// exist any more. With last empty, it yields all.
func walkAfter(view tree.View, root, last string) (iter.Seq[tree.Node], error) {
	if last == "" {
		return view.Walk(root), nil
	} else if err := tree.ValidatePath(last); err != nil {
		return nil, err
	} else if last != root && !strings.HasPrefix(last, strings.TrimSuffix(root, "/")+"/") {
		return nil, fmt.Errorf("after must be a path below %s", root)
	}
	return func(yield func(tree.Node) bool) {
		for dir, name := last, ""; ; dir, name = path.Dir(dir), path.Base(dir) {
			for child := range view.ChildrenAfter(dir, name) {
				for node := range view.Walk(child.Path) {
					if !yield(node) {
						return
					}
				}
			}
			if dir == root {
				return
			}
		}
	}, nil
}
