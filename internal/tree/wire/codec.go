package wire

import (
	"errors"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

type codecs struct {
	encoder cbor.EncMode
	decoder cbor.DecMode
}

// Arguments and variables are bytes, not UTF-8, so strings travel as byte strings.
var codec = sync.OnceValue(func() codecs {
	encoder, errEncoder := cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	decoder, errDecoder := cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements:    math.MaxInt32,
	}.DecMode()
	err := errors.Join(errEncoder, errDecoder)
	if err != nil {
		panic(err)
	}
	return codecs{encoder, decoder}
})
