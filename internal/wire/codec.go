package wire

import (
	"errors"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

type codecs struct {
	Encoder cbor.EncMode
	Decoder cbor.DecMode
}

// Arguments and variables are bytes, not UTF-8, so strings travel as byte strings.
var Codec = sync.OnceValue(func() codecs {
	encoder, errEncoder := cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	decoder, errDecoder := cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements:    math.MaxInt32,
	}.DecMode()
	if err := errors.Join(errEncoder, errDecoder); err != nil {
		panic(err)
	}
	return codecs{encoder, decoder}
})
