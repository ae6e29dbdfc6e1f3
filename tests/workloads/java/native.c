/* The native methods of Native.java. */
#define _GNU_SOURCE
#include <jvmti.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#include "../workload.h"

static JavaVM *vm;
static jmethodID apply;

JNIEXPORT jint JNI_OnLoad(JavaVM *loading, void *reserved)
{
	JNIEnv *env;

	vm = loading;
	(*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
	apply = (*env)->GetMethodID(env,
				    (*env)->FindClass(env, "java/util/function/IntUnaryOperator"),
				    "applyAsInt", "(I)I");
	return JNI_VERSION_1_8;
}

JNIEXPORT jdouble Java_known_Native_threadSeconds(JNIEnv *env, jclass class)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

JNIEXPORT void Java_known_Native_nameThread(JNIEnv *env, jclass class, jstring name)
{
	const char *text = (*env)->GetStringUTFChars(env, name, NULL);

	prctl(PR_SET_NAME, text);
	(*env)->ReleaseStringUTFChars(env, name, text);
}

JNIEXPORT void Java_known_Native_burn(JNIEnv *env, jclass class)
{
	for (int i = 0; i < 500000; i++)
		no_tail_call();
}

FRAME jint relay_inner(JNIEnv *env, jobject step, jint argument)
{
	jint result = (*env)->CallIntMethod(env, step, apply, argument);

	no_tail_call();
	return result;
}

JNIEXPORT jint Java_known_Native_relay(JNIEnv *env, jclass class, jobject step, jint argument)
{
	jint result = relay_inner(env, step, argument);

	no_tail_call();
	return result;
}

FRAME void *relay_thread(void *step)
{
	JNIEnv *env;

	(*vm)->AttachCurrentThread(vm, (void **)&env, NULL);
	relay_inner(env, step, 0);
	(*vm)->DetachCurrentThread(vm);
	return NULL;
}

JNIEXPORT void Java_known_Native_relayInThread(JNIEnv *env, jclass class, jobject step)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, relay_thread, (*env)->NewGlobalRef(env, step)))
		abort();
	pthread_join(thread, NULL);
}

JNIEXPORT void Java_known_Native_redefine(JNIEnv *env, jclass class, jclass target, jbyteArray file)
{
	jvmtiEnv *tool;
	jvmtiCapabilities wanted = { .can_redefine_classes = 1 };
	jvmtiClassDefinition definition = { target, (*env)->GetArrayLength(env, file),
					    (unsigned char *)(*env)->GetByteArrayElements(env, file,
											  NULL) };

	if ((*vm)->GetEnv(vm, (void **)&tool, JVMTI_VERSION_1_2) ||
	    (*tool)->AddCapabilities(tool, &wanted) ||
	    (*tool)->RedefineClasses(tool, 1, &definition))
		abort();
}
