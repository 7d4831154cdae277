package inspect

import (
	"time"

	"github.com/paddock/paddock/tree"
)

type treePage struct {
	Node     node   `json:"node"`
	Data     *data  `json:"data,omitempty"` // nil if it is hidden
	Children []node `json:"children"`
	Next     string `json:"next,omitempty"`
}

// A node has no data, so that none can be shown by mistake.
type node struct {
	Path             string        `json:"path"`
	Name             string        `json:"name"`
	Size             int64         `json:"size"`
	Version          int64         `json:"version"`
	ChildVersion     int64         `json:"childVersion"`
	NumChildren      int           `json:"numChildren"`
	Created          tree.Revision `json:"created"`
	Modified         tree.Revision `json:"modified"`
	ChildrenModified tree.Revision `json:"childrenModified"`
	CreateTime       time.Time     `json:"createTime,omitzero"`
	ModifyTime       time.Time     `json:"modifyTime,omitzero"`
	Owner            *session      `json:"owner,omitempty"`
	TTLSeconds       float64       `json:"ttlSeconds,omitempty"`
	Sequential       bool          `json:"sequential,omitempty"`
	Container        bool          `json:"container,omitempty"`
	MountPoint       bool          `json:"mountPoint,omitempty"`
	Lock             bool          `json:"lock,omitempty"`
	Quota            *quota        `json:"quota,omitempty"`
}

type quota struct {
	Nodes    int64 `json:"nodes"`
	Bytes    int64 `json:"bytes"`
	MaxNodes int64 `json:"maxNodes,omitempty"`
	MaxBytes int64 `json:"maxBytes,omitempty"`
}

func (h *handler) readTree(q query) (treePage, error) {
	view := h.source.View()
	found, err := view.Get(q.Path)
	if err != nil {
		return treePage{}, err
	}
	p := treePage{Node: h.describe(view, found)}
	if h.showsData != nil && h.showsData(found.Path) {
		p.Data = dataOf(found.Data)
	}
	var more bool
	p.Children, more = take(pageSize, func(yield func(node) bool) {
		view.ChildrenAfter(q.Path, q.After)(func(child tree.Node) bool {
			return yield(h.describe(view, child))
		})
	})
	if more {
		p.Next = q.From(p.Children[pageSize-1].Name)
	}
	return p, nil
}

func (h *handler) describe(view tree.View, n tree.Node) node {
	described := node{
		Path: n.Path, Name: n.Name(), Size: int64(len(n.Data)), Owner: h.ownerOf(n),
		Version: n.Version, ChildVersion: n.ChildVersion, NumChildren: n.NumChildren,
		Created: n.Created, Modified: n.Modified, ChildrenModified: n.ChildrenModified,
		CreateTime: n.CreateTime, ModifyTime: n.ModifyTime, TTLSeconds: n.TTL.Seconds(),
		Sequential: n.Sequential, Container: n.Container, MountPoint: n.MountPoint, Lock: isLock(view, n),
	}
	if used, limit, ok := view.Usage(n.Path); ok {
		described.Quota = &quota{used.Nodes, used.Bytes, limit.Nodes, limit.Bytes}
	}
	return described
}
