// Package format turns bytes into models and requests, and tables into bytes.
//
// A model is read in two steps. An encoding (see encodings) streams the body into a document, which
// holds fields by name whatever form they came in. The document's kind (see kinds) then builds the
// model. Every fault in the input is an [mdp.InputError]; any other error is the caller's own.
package format

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/inferplan/inferplan/internal/lazy"
	"github.com/inferplan/inferplan/pkg/engine/mdp"
	"github.com/inferplan/inferplan/pkg/format/internal/npy"
	"github.com/inferplan/inferplan/pkg/format/internal/text"
)

// ReadOptions describes a body and limits it. The zero value suits a file of any supported form.
type ReadOptions struct {
	ContentType     string // needed only for a multipart form: other encodings are known by their first bytes
	ContentEncoding string // "gzip" or empty; gzip is recognised without it
	Length          int64  // of the body as sent; 0 or less if that is not known

	// Query holds small fields of the model as text, and overrides those in the body.
	Query url.Values

	MaxBytes    int64 // of the body, before and after decompression; 0 for DefaultMaxBytes
	MemoryLimit int64 // the bytes that reading and building may take; 0 for DefaultMemoryLimit

	// Reserve, if set, is told the total memory needed as that grows, so that reads can share a
	// budget. Its error ends the read, and is returned as it is.
	Reserve func(total int64) error
}

// ReadModel reads a model of any kind, in any encoding.
func ReadModel(body io.Reader, o ReadOptions) (mdp.Model, error) {
	l := newLimits(o)
	d := newDocument(l)
	err := d.readQuery(o.Query)
	if err == nil {
		err = d.readBody(body, o)
	}
	if err != nil {
		return nil, l.explain(err)
	}
	m, err := d.build()
	if err != nil {
		return nil, l.explain(err)
	}
	return m, nil
}

// encoding is a form that a body may take.
type encoding struct {
	matches func(head []byte, mediaType string) bool
	read    func(d *document, r *bufio.Reader, parameters map[string]string) error
}

// encodings lists the forms in the order they are tried. Each is known by its first bytes where it
// can be, since clients often send no Content-Type or a wrong one. Anything else is read as CSV.
func encodings() []encoding {
	return []encoding{
		{beginsWith(npy.ZipMagic), readNPZ},
		{beginsWith(npy.Magic), refuse("a single NumPy array; save a model's arrays together, as in np.savez(file, P=P, R=R)")},
		{beginsWith("BZh9", "\xfd7zXZ", "\x28\xb5\x2f\xfd"), refuse("compressed with bzip2, xz or zstd; use gzip")},
		{beginsWith("\x80\x03", "\x80\x04", "\x80\x05", "PAR1", "ARROW1", "\x89HDF", "MATLAB 5", "MATLAB 7", "RDX3\n", "\xd0\xcf\x11\xe0"),
			refuse("a pickle, or a Parquet, Arrow, HDF5, MATLAB, R or Excel file; save it as CSV, JSON or .npz")},
		{isForm, readForm},
		{isJSON, readJSON},
	}
}

func (d *document) readBody(body io.Reader, o ReadOptions) error {
	r, err := d.limits.open(body, o)
	if err != nil {
		return err
	}
	return d.decode(r, o.ContentType)
}

// decode reads an uncompressed body in whichever encoding it has.
func (d *document) decode(r *bufio.Reader, contentType string) error {
	mediaType, parameters, _ := mime.ParseMediaType(contentType) // one that is malformed counts as absent
	head, _ := r.Peek(headBytes)                                 // a stream's error comes again when it is read
	if len(head) == 0 {
		return mdp.Invalidf("the body is empty; send a model as JSON, CSV or .npz")
	}
	for _, e := range encodings() {
		if e.matches(head, mediaType) {
			return e.read(d, r, parameters)
		}
	}
	return readCSV(d, r)
}

const headBytes = 512

func beginsWith(magics ...string) func([]byte, string) bool {
	return func(head []byte, _ string) bool {
		return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
	}
}

// refuse is the reader of a form that is known but not taken.
func refuse(what string) func(*document, *bufio.Reader, map[string]string) error {
	return func(*document, *bufio.Reader, map[string]string) error { return mdp.Invalidf("this is %s", what) }
}

// jsonStart also matches JSON behind a comment or a Markdown fence, so that the refusal names that.
var jsonStart = lazy.Regexp(`^\s*(\{|\[\s*[\[{]|(/[/*]|\x60{3}).*\s*\{|$)`)

func isJSON(head []byte, mediaType string) bool {
	head, _, _ = transform.Bytes(decoder(), head) // this decoder has no errors
	if len(bytes.TrimSpace(head)) == 0 && mediaType == "text/csv" {
		return false
	}
	return jsonStart().Match(head)
}

// decoder gives UTF-8, from UTF-16 if a byte order mark says so.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// asText decodes a stream. One that begins in ASCII has no byte order mark, and is spared two copies.
func asText(r *bufio.Reader) io.Reader {
	if first, err := r.Peek(1); err == nil && first[0] < utf8.RuneSelf {
		return r
	}
	return transform.NewReader(r, decoder())
}

// openJSON needs no further buffers for a body that r holds whole, as it does most jobs.
func openJSON(r *bufio.Reader) *text.JSON {
	if whole, err := r.Peek(r.Size()); errors.Is(err, io.EOF) {
		whole, _, _ = transform.Bytes(decoder(), whole) // this decoder has no errors
		return text.JSONOf(whole)
	}
	return text.NewJSON(asText(r))
}

// open returns the body within its limits, and decompressed.
func (l *limits) open(body io.Reader, o ReadOptions) (*bufio.Reader, error) {
	switch strings.ToLower(o.ContentEncoding) {
	case "", "identity", "gzip", "x-gzip":
	default:
		return nil, mdp.Invalidf("Content-Encoding %.40q is not supported; use gzip", o.ContentEncoding)
	}
	if o.Length > l.maxBytes {
		return nil, l.tooLong()
	}
	return l.unzip(&metered{src: body, limits: l, check: l.received}, o.Length)
}

// unzip buffers a stream of the given length, and decompresses it if it is gzipped.
func (l *limits) unzip(src io.Reader, length int64) (*bufio.Reader, error) {
	const gzipMagic, bufferBytes = "\x1f\x8b", 64 << 10
	if length <= 0 {
		length = bufferBytes
	}
	r := bufio.NewReaderSize(src, int(min(max(length+1, headBytes), bufferBytes)))
	if magic, _ := r.Peek(len(gzipMagic)); string(magic) != gzipMagic {
		return r, nil
	}
	inflated, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	return bufio.NewReaderSize(l.inflating(inflated), bufferBytes), nil
}
