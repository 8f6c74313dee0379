package api

import (
	"encoding/json"
	"net/http"
)

var jsonType = []string{"application/json"}

// reply answers with value as JSON.
func (h *handlers) reply(w http.ResponseWriter, r *http.Request, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		h.fail(w, r, err)
		return
	}
	writeBody(w, status, jsonType, append(body, '\n'))
}

// replyDeleted answers a deletion that ended with err.
func (h *handlers) replyDeleted(w http.ResponseWriter, r *http.Request, err error) {
	if err != nil {
		h.fail(w, r, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// writeBody ignores a failed write, since only the client that has gone could be told.
func writeBody(w http.ResponseWriter, status int, contentType []string, body []byte) {
	w.Header()["Content-Type"] = contentType
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
