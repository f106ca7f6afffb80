/* A stand-in for the Hexagon SDK's header of this name. */
typedef int int32;
