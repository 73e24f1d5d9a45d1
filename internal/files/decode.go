package files

import "bytes"

// Decode converts one value, such as a database's field. Bad input gives invalid UTF-8.
func (e Encoding) Decode(value []byte) []byte {
	if e.codec == nil {
		return value
	}
	text, _ := e.codec.NewDecoder().Bytes(value) // it marks bad input, and does not fail
	return bytes.ReplaceAll(text, []byte(replacement), []byte{0xFF})
}
