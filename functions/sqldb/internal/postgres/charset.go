package postgres

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A charset is the encoding of the text in a SQL_ASCII database, which the server neither
// knows nor converts. A nil one is that of any other database, and changes nothing.
type charset struct{ coding.Encoding }

// encodings spells PostgreSQL's names of encodings as others do.
var encodings = strings.NewReplacer("SQL_ASCII", "", "UNICODE", "", "AUTO", "", "WINDOWS", "windows", "WIN866", "cp866", "WIN", "windows-",
	"LATIN7", "ISO-8859-13", "LATIN9", "ISO-8859-15", "UHC", "cp949", "EUC_CN", "GBK")

func charsetNamed(name string) (*charset, error) {
	encoding, err := coding.EncodingNamed(encodings.Replace(strings.ToUpper(name)))
	if err != nil {
		return nil, fmt.Errorf("client_encoding: %w", err)
	}
	return &charset{encoding}, nil
}

func (c *charset) encode(text string) (string, error) {
	if c == nil {
		return text, nil
	}
	encoded, err := c.NewEncoder().Encode([]byte(text))
	return string(encoded), err
}

func (c *charset) decode(raw []byte) ([]byte, error) {
	if c == nil {
		return raw, nil
	}
	text := c.Decode(raw)
	if !utf8.Valid(text) {
		return nil, rdbms.Unfit(fmt.Sprintf("%.80q is not %v, and the database is SQL_ASCII: name its encoding in the URL, as in ?client_encoding=LATIN1", raw, c.Encoding))
	}
	return text, nil
}

func (c *charset) before(next rdbms.Decoder) rdbms.Decoder {
	return func(v *tablefunc.Vector, row int, raw []byte) error {
		text, err := c.decode(raw)
		if err != nil {
			return err
		}
		return next(v, row, text)
	}
}
