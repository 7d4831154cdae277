package inspect

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

// How much of a node's data a web page shows. JSON has all of it.
const (
	textShown   = 16 << 10
	binaryShown = 512
)

// data is a node's data, as text if it is fit to read.
type data struct {
	Text   *string `json:"text,omitempty"`
	Binary []byte  `json:"base64,omitempty"`
}

func dataOf(raw []byte) *data {
	unprintable := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t' }
	if utf8.Valid(raw) && !bytes.ContainsFunc(raw, unprintable) {
		return &data{Text: new(string(raw))}
	}
	return &data{Binary: raw}
}

// An excerpt is the beginning of some data, ready to show.
type excerpt struct {
	Text  string
	Bytes int64 // of the data that Text stands for
}

// Excerpt gives text as it is, and anything else as a hex dump.
func (d *data) Excerpt() excerpt {
	if d.Text == nil {
		shown := d.Binary[:min(len(d.Binary), binaryShown)]
		return excerpt{hex.Dump(shown), int64(len(shown))}
	}
	shown := strings.ToValidUTF8((*d.Text)[:min(len(*d.Text), textShown)], "") // the cut may split a rune
	return excerpt{shown, int64(len(shown))}
}
