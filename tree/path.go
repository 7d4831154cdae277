package tree

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxSuffixLen is the most that Sequential appends: a letter and twenty digits.
const maxSuffixLen = 21

var (
	errRelative     = fmt.Errorf("%w: it must start with a slash", ErrBadPath)
	errEmptyName    = fmt.Errorf("%w: it has a trailing or double slash", ErrBadPath)
	errDotName      = fmt.Errorf(`%w: "." and ".." are not names`, ErrBadPath)
	errPathEncoding = fmt.Errorf("%w: it is not UTF-8", ErrBadPath)
	errPathTooLong  = fmt.Errorf("%w: a path may have %d bytes", ErrTooLarge, MaxPathLen)
	errPathTooDeep  = fmt.Errorf("%w: a path may have %d names", ErrTooLarge, MaxDepth)
)

// ValidatePath returns an [*OpError] unless a node could have the given path.
//
// A path is "/", or a series of names that each follow a slash. A name is UTF-8,
// and is not empty, "." or "..". As in ZooKeeper, it holds no control character,
// nothing from U+D800 to U+F8FF, and nothing from U+FFF0 up, which rules out
// most emoji. Nothing is normalised.
func ValidatePath(path string) error {
	if err := checkPath(path, false); err != nil {
		return &OpError{Path: path, Err: err}
	}
	return nil
}

// checkPath judges a sequential path as if its number were attached.
func checkPath(path string, sequential bool) error {
	switch {
	case len(path) > MaxPathLen, sequential && len(path)+maxSuffixLen > MaxPathLen:
		return errPathTooLong
	case !strings.HasPrefix(path, "/"):
		return errRelative
	case path == "/":
		return nil
	}
	depth, nameStart := 1, 1
	for i := 1; i < len(path); i++ {
		switch c := path[i]; {
		case c == '/':
			if err := checkName(path[nameStart:i]); err != nil {
				return err
			}
			depth, nameStart = depth+1, i+1
		case c < ' ' || c > '~':
			size, err := checkRune(path[i:])
			if err != nil {
				return err
			}
			i += size - 1
		}
	}
	switch {
	case depth > MaxDepth:
		return errPathTooDeep
	case sequential:
		return nil
	}
	return checkName(path[nameStart:])
}

func checkName(name string) error {
	switch name {
	case "":
		return errEmptyName
	case ".", "..":
		return errDotName
	}
	return nil
}

// checkRune judges the first rune of s, which is not printable ASCII.
func checkRune(s string) (size int, err error) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case r == utf8.RuneError && size == 1:
		return 0, errPathEncoding
	case r <= 0x9F, 0xD800 <= r && r <= 0xF8FF, r >= 0xFFF0:
		return 0, fmt.Errorf("%w: %U is not allowed", ErrBadPath, r)
	}
	return size, nil
}
