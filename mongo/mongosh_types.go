package mongo

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/prose"
)

func tagged(tag, text string) string { return `{"` + tag + `":` + quoteJSON(text) + `}` }

// regexJSON leaves out g, which means nothing to a filter and which the server refuses.
func regexJSON(pattern, flags string) string {
	return `{"$regularExpression":{"pattern":` + quoteJSON(pattern) + `,"options":` + quoteJSON(strings.ReplaceAll(flags, "g", "")) + `}}`
}

func binaryJSON(subtype string, data []byte, dataErr error) (string, error) {
	kind, err := strconv.ParseUint(subtype, 10, 8)
	return fmt.Sprintf(`{"$binary":{"base64":"%s","subType":"%02x"}}`, base64.StdEncoding.EncodeToString(data), kind), errors.Join(err, dataErr)
}

var oneArgumentTags = map[string]string{
	"NumberLong": "$numberLong", "Long": "$numberLong", "NumberInt": "$numberInt", "Int32": "$numberInt",
	"NumberDecimal": "$numberDecimal", "Decimal128": "$numberDecimal", "Double": "$numberDouble", "Code": "$code",
}

// construct returns the Extended JSON of a call to one of mongosh's constructors, whose
// first argument may have been quoted.
func construct(name string, args []string, quoted bool) (string, error) {
	padded := slices.Concat(args, []string{"", ""})
	first, second := padded[0], padded[1]
	if tag, ok := oneArgumentTags[name]; ok && len(args) == 1 {
		return tagged(tag, first), nil
	}
	if name == "ISODate" || name == "Date" {
		at, err := parseDate(args, name == "Date", quoted)
		return fmt.Sprintf(`{"$date":{"$numberLong":"%d"}}`, at.UnixMilli()), err
	}
	switch fmt.Sprint(name, "/", len(args)) {
	case "ObjectId/1", "ObjectID/1":
		if _, err := bson.ObjectIDFromHex(first); err != nil {
			return "", errors.New("expected 24 hex digits")
		}
		return tagged("$oid", first), nil
	case "UUID/1":
		id, err := hex.DecodeString(strings.ReplaceAll(first, "-", ""))
		if err != nil || len(id) != 16 {
			return "", errors.New("expected 32 hex digits")
		}
		return binaryJSON("4", id, nil)
	case "BinData/2":
		data, err := base64.StdEncoding.DecodeString(second)
		return binaryJSON(first, data, err)
	case "Binary.createFromBase64/2":
		return construct("BinData", []string{second, first}, false)
	case "HexData/2":
		data, err := hex.DecodeString(second)
		return binaryJSON(first, data, err)
	case "Timestamp/1":
		return construct(name, []string{gjson.Get(first, "t").Raw, gjson.Get(first, "i").Raw}, false)
	case "Timestamp/2":
		seconds, secondsErr := strconv.ParseUint(first, 10, 32)
		increment, err := strconv.ParseUint(second, 10, 32)
		return fmt.Sprintf(`{"$timestamp":{"t":%d,"i":%d}}`, seconds, increment), errors.Join(secondsErr, err)
	case "RegExp/1", "RegExp/2":
		return regexJSON(first, second), nil
	case "MinKey/0":
		return `{"$minKey":1}`, nil
	case "MaxKey/0":
		return `{"$maxKey":1}`, nil
	}
	return "", fmt.Errorf("no such constructor takes %s", prose.Count(len(args), "argument"))
}

// parseDate follows mongosh: a time without a zone is UTC in ISODate and local in
// Date, and a date alone is UTC in both.
func parseDate(args []string, local, quoted bool) (time.Time, error) {
	zone := time.UTC
	if local {
		zone = time.Local
	}
	if len(args) == 0 {
		return time.Now(), nil
	}
	if len(args) > 1 { // year, month from 0, day, hour, minute, second, millisecond
		parts := []int{0, 0, 1, 0, 0, 0, 0}
		for i, arg := range args {
			n, err := strconv.Atoi(arg)
			if err != nil || i == len(parts) {
				return time.Time{}, errors.New("expected up to seven whole numbers")
			}
			parts[i] = n
		}
		return time.Date(parts[0], time.Month(parts[1]+1), parts[2], parts[3], parts[4], parts[5], parts[6]*1e6, zone), nil
	}
	if ms, err := strconv.ParseInt(args[0], 10, 64); err == nil && !quoted {
		return time.UnixMilli(ms), nil
	}
	for _, layout := range []string{"2006-01-02", "20060102", "2006-01", "2006"} {
		if at, err := time.Parse(layout, args[0]); err == nil {
			return at, nil
		}
	}
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if at, err := time.ParseInLocation("2006-01-02T"+clock+offset, strings.Replace(args[0], " ", "T", 1), zone); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date such as 2024-12-31T23:59:59Z", args[0])
}
