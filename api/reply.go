package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

var jsonType = []string{"application/json"}

// writeJSON answers with a value as one line.
func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeBody(w, status, jsonType, append(body, '\n'))
}

// decode reads a small body. Example shows the user a right one.
func decode[Body any](text []byte, example string) (body Body, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&body); err == nil && json.Valid(text) {
		return body, checkRepeats(text)
	}
	cause := ""
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		cause = mistyped.Field + ": wrong type; "
	} else if _, field, ok := strings.Cut(fmt.Sprint(err), "unknown field "); ok { // it has no type of its own
		cause = fmt.Sprintf("%.80s: unknown field; ", strings.Trim(field, `"`))
	}
	return body, mdp.Invalidf("%sthe body must be like %s", cause, example)
}

// checkRepeats refuses a field that a valid object has twice. Package json would keep the last, and ignores case.
func checkRepeats(object []byte) error {
	decoder, seen := json.NewDecoder(bytes.NewReader(object)), map[string]bool{}
	for _, _ = decoder.Token(); decoder.More(); _ = decoder.Decode(new(json.RawMessage)) {
		name, _ := decoder.Token()
		field := strings.ToLower(fmt.Sprint(name))
		if seen[field] {
			return mdp.Invalidf("%s: the field is given twice", field)
		}
		seen[field] = true
	}
	return nil
}

// deleted answers a deletion, unless that ended with an error.
func deleted(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// writeBody ignores a failed write, since only the client that has gone could be told.
func writeBody(w http.ResponseWriter, status int, contentType []string, body []byte) error {
	w.Header().Set("Content-Length", strconv.Itoa(len(body))) // a refusal is then whole before its request is
	w.Header()["Content-Type"] = contentType
	w.WriteHeader(status)
	_, _ = w.Write(body)
	return nil
}
