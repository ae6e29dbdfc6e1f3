/* OpenSSL's assembly realigns the stack, and its CFI then finds the CFA by expressions. */
#include <stddef.h>

/* Declared here, so that the library's headers are not needed. Contexts are a few hundred bytes. */
int SHA1_Init(void *context);
int SHA1_Update(void *context, const void *data, size_t size);
int SHA256_Init(void *context);
int SHA256_Update(void *context, const void *data, size_t size);
int SHA512_Init(void *context);
int SHA512_Update(void *context, const void *data, size_t size);
int AES_set_encrypt_key(const void *key, int bits, void *context);
void AES_encrypt(const void *in, void *out, const void *context);

int main(void)
{
	static long context[128], data[32];

	SHA1_Init(context);
	SHA1_Update(context, data, sizeof(data));
	SHA256_Init(context);
	SHA256_Update(context, data, sizeof(data));
	SHA512_Init(context);
	SHA512_Update(context, data, sizeof(data));
	AES_set_encrypt_key(data, 128, context);
	AES_encrypt(data, data, context);
	return 0;
}
