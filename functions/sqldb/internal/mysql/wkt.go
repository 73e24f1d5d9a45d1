package mysql

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// setWKT stores a geometry, which the server sends as an SRID and little-endian WKB, as the
// text that Addax gives. Unlike ST_AsText, that has the longitude first in every SRID.
// go-geom would leave out the brackets around the points of a MULTIPOINT.
func setWKT(v *tablefunc.Vector, row int, stored []byte) error {
	w := wktWriter{wkb: stored}
	w.take(4)
	if w.geometry(true); w.malformed || len(w.wkb) > 0 {
		return rdbms.ErrMalformed
	}
	return rdbms.SetText(v, row, w.text)
}

type wktWriter struct {
	wkb, text []byte
	malformed bool
}

var geometryNames = []string{1: "POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"}

func (w *wktWriter) take(n int) (b []byte) {
	if w.malformed = w.malformed || len(w.wkb) < n; w.malformed {
		return make([]byte, n)
	}
	b, w.wkb = w.wkb[:n], w.wkb[n:]
	return b
}

func (w *wktWriter) geometry(named bool) {
	header := w.take(5)
	kind := binary.LittleEndian.Uint32(header[1:])
	if header[0] != 1 || kind == 0 || kind >= uint32(len(geometryNames)) {
		w.malformed = true
		return
	}
	name := geometryNames[kind]
	if named {
		w.text = append(append(w.text, name...), ' ')
	}
	switch name {
	case "POINT":
		w.items(1, w.point)
	case "LINESTRING":
		w.list(w.point)
	case "POLYGON":
		w.list(func() { w.list(w.point) })
	default:
		w.list(func() { w.geometry(name == "GEOMETRYCOLLECTION") })
	}
}

func (w *wktWriter) list(item func()) { w.items(binary.LittleEndian.Uint32(w.take(4)), item) }

func (w *wktWriter) items(count uint32, item func()) {
	if count == 0 {
		w.text = append(w.text, "EMPTY"...)
		return
	}
	for before := "("; count > 0 && !w.malformed; count, before = count-1, ", " {
		w.text = append(w.text, before...)
		item()
	}
	w.text = append(w.text, ')')
}

func (w *wktWriter) point() {
	for _, before := range []string{"", " "} {
		x := math.Float64frombits(binary.LittleEndian.Uint64(w.take(8)))
		w.text = strconv.AppendFloat(append(w.text, before...), x, 'f', -1, 64)
	}
}
