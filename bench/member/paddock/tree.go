package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/paddock/paddock/bench/internal/load"
	"github.com/paddock/paddock/tree"
)

func countNodes(view tree.View, path string) (n int) {
	for range view.Walk(path) {
		n++
	}
	return n
}

// deepPaths works on a node that has r.N names in its path.
func deepPaths(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	path, value := strings.Repeat("/level", r.N), r.Keys.Value(0)
	create := func(ctx context.Context) error { return errOf(s.eng.Create(ctx, path, value, tree.Parents())) }
	var sheet sheet
	sheet.repeat(ctx, r, "Create with parents, DeleteAll", func(ctx context.Context) error {
		return errors.Join(create(ctx), s.eng.DeleteAll(ctx, "/level"))
	})
	sheet.do("create", func() error { return create(ctx) })
	sheet.repeat(ctx, r, "Set", func(ctx context.Context) error { return s.Set(ctx, path, value) })
	sheet.repeat(ctx, r, "View, Get", func(ctx context.Context) error { return errOf(s.LocalGet(ctx, path)) })
	return sheet.result()
}

// manyNodes creates r.N nodes, one a call, in no order, in up to 256 directories.
func manyNodes(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	var sheet sheet
	sheet.each(ctx, "Create", r.N, func(ctx context.Context, i int) error {
		scattered := uint32(i) * 0x9e3779b1 // odd, so no two are the same
		path := fmt.Sprintf("/nodes/%02x/%08x", i%256, scattered)
		return errOf(s.eng.Create(ctx, path, r.Keys.Value(i), tree.Parents()))
	})
	sheet.once("Walk", func() error { return wantCount(countNodes(s.eng.View(), "/nodes"), 1+min(r.N, 256)+r.N) })
	return sheet.result()
}

// largeDirectory lists, pages through and deletes the directory that holds r.Keys.
func largeDirectory(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	dir, page := r.Keys.Dirs[0], min(100, r.Keys.Count/2)
	var sheet sheet
	sheet.once("Children", func() error {
		children, err := s.eng.Children(ctx, dir)
		return errors.Join(err, wantCount(len(children), r.Keys.Count))
	})
	sheet.repeat(ctx, r, "a page of 100", func(context.Context) error {
		after, seen := tree.Node{Path: r.Keys.Name(rand.IntN(r.Keys.Count - page))}.Name(), 0
		for range s.eng.View().ChildrenAfter(dir, after) {
			if seen++; seen == page {
				break
			}
		}
		return wantCount(seen, page)
	})
	sheet.once("DeleteAll", func() error { return s.eng.DeleteAll(ctx, dir) })
	sheet.do("what is left", func() error { return wantCount(countNodes(s.eng.View(), dir), 0) })
	return sheet.result()
}
