"""The CSNN of each channel: learnt at commissioning, advanced on the stream."""
