package znode

import "strings"

// depthOf counts the names in a path.
func depthOf(path string) int {
	if path == "/" {
		return 0
	}
	return strings.Count(path, "/")
}

// parentOf returns the directory of a path, or of a sequential prefix.
func parentOf(path string) string {
	if i := strings.LastIndexByte(path, '/'); i > 0 {
		return path[:i]
	}
	return "/"
}

// childOf returns the path of dir's child of the given name.
func childOf(dir, name string) string {
	if dir == "/" {
		return "/" + name
	}
	return dir + "/" + name
}

// Above returns the parent of a valid path, for a loop over ancestors: above "/" is "".
func Above(path string) string {
	if path == "/" {
		return ""
	}
	return parentOf(path)
}

// Within reports whether path is root or lies below it.
func Within(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (root == "/" || rest == "" || rest[0] == '/')
}
