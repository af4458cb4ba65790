package origin

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// maxHeadSize caps a response's header, and its trailer too.
const maxHeadSize = 64 << 10

// Values of responseHead.length that are not lengths.
const (
	untilClose = -1
	inChunks   = -2
)

type field struct{ name, value string }

// responseHead is a response's status line and header. Its strings share one allocation.
type responseHead struct {
	status     int
	fields     []field
	connection []string
	length     int64 // as declared, even if no body follows
	keepAlive  bool
	// reuseWithin is how long the connection may be idle and still be used, or zero if the origin did not say.
	reuseWithin time.Duration
}

// readBlock returns the lines up to an empty one.
func readBlock(r *bufio.Reader, scratch *[]byte) (string, error) {
	block, lineStart := (*scratch)[:0], 0
	for {
		part, err := r.ReadSlice('\n')
		block = append(block, part...)
		switch {
		case len(block) > maxHeadSize:
			return "", fmt.Errorf("the response's header is over %d KiB", maxHeadSize>>10)
		case err == nil:
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return "", io.ErrUnexpectedEOF
		default:
			return "", err
		}
		if line := block[lineStart:]; len(line) == 1 || len(line) == 2 && line[0] == '\r' {
			*scratch = block
			return string(block[:lineStart]), nil
		}
		lineStart = len(block)
	}
}

func cutLine(block string) (line, rest string) {
	line, rest, _ = strings.Cut(block, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

func appendParsedFields(fields []field, block string) ([]field, error) {
	for block != "" {
		var line string
		line, block = cutLine(block)
		name, value, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fields, fmt.Errorf("line %d of the response's fields is malformed", len(fields)+1)
		}
		fields = append(fields, field{textproto.CanonicalMIMEHeaderKey(name), trimSpace(value)})
	}
	return fields, nil
}

func (h *responseHead) parse(block string) error {
	line, block := cutLine(block)
	version, rest, _ := strings.Cut(line, " ")
	code, _, _ := strings.Cut(rest, " ")
	status, err := strconv.Atoi(code)
	if err != nil || len(code) != 3 || status < 100 || version != "HTTP/1.1" && version != "HTTP/1.0" {
		return errors.New("the response does not start with an HTTP/1 status line")
	}
	h.status = status
	if h.fields, err = appendParsedFields(h.fields[:0], block); err != nil {
		return err
	}
	return h.findFraming(version == "HTTP/1.1")
}

// findFraming refuses a response whose end could be read in two ways.
func (h *responseHead) findFraming(http11 bool) error {
	h.length, h.connection, h.reuseWithin = untilClose, h.connection[:0], 0
	for _, f := range h.fields {
		var length int64
		switch f.name {
		case "Connection":
			h.connection = append(h.connection, f.value)
			continue
		case "Keep-Alive":
			h.reuseWithin = safeIdleTime(f.value)
			continue
		case "Content-Length":
			n, err := strconv.ParseUint(f.value, 10, 63)
			if err != nil {
				return errors.New("the response's Content-Length is not a number")
			}
			length = int64(n)
		case "Transfer-Encoding":
			if !http11 || h.length == inChunks || len(f.value) != len("chunked") || !strings.EqualFold(f.value, "chunked") {
				return errors.New("the response's Transfer-Encoding is not a plain HTTP/1.1 chunked")
			}
			length = inChunks
		default:
			continue
		}
		if h.length != untilClose && h.length != length {
			return errors.New("the response states its length in two ways that disagree")
		}
		h.length = length
	}
	if !isShortList(h.connection) {
		return errors.New("the response's Connection field is too long")
	}
	h.keepAlive = !hasItem(h.connection, "close") && (http11 || hasItem(h.connection, "keep-alive"))
	return nil
}

// safeIdleTime keeps clear of the timeout in a Keep-Alive field, since a request that crosses the origin's close is lost.
func safeIdleTime(keepAlive string) time.Duration {
	for parameter := range strings.SplitSeq(keepAlive, ",") {
		if name, value, _ := strings.Cut(parameter, "="); strings.EqualFold(trimSpace(name), "timeout") {
			if seconds, err := strconv.ParseUint(trimSpace(value), 10, 16); err == nil {
				timeout := time.Duration(seconds) * time.Second
				return max(timeout-time.Second, timeout/2, time.Nanosecond)
			}
		}
	}
	return 0
}

// copyTo adds the end-to-end fields to header.
func (h *responseHead) copyTo(header http.Header) {
	values := make([]string, len(h.fields))
	for i, f := range h.fields {
		switch {
		// The origin's Alt-Svc describes the origin's ports, not the node's.
		case isHopByHop(f.name), f.name == "Alt-Svc", f.name == CauseField, hasItem(h.connection, f.name):
		case f.name == "Content-Length" && (h.status < http.StatusOK || h.status == http.StatusNoContent):
		case f.name == "Content-Length" || header[f.name] == nil:
			values[i] = f.value
			header[f.name] = values[i : i+1 : i+1]
		default:
			header[f.name] = append(header[f.name], f.value)
		}
	}
}
